"""`banditstream fit-features`."""

from pathlib import Path
from typing import TYPE_CHECKING

from banditstream.cli import log_options as options
from banditstream.cli.options import with_settings
from banditstream.settings import Settings

if TYPE_CHECKING:
    from banditstream.offline.logs import LogOptions


@with_settings
@options.reads_log(without=["category_field", "log_scale", "standardise"])
def fit_features(
    settings: Settings,
    how: LogOptions,
    file: options.LogFile,
    output: options.Output = Path("features.json"),
) -> None:
    """Reduce a log's raw user and article features to 6 each, for --features-file."""
    from banditstream.fitted import save_fitted
    from banditstream.offline.feature_maps import fit_feature_maps
    from banditstream.offline.logs import open_log
    from banditstream.offline.progress import progress_bar

    options.check_output(output, file)
    log = open_log(file, settings, how)
    entries = progress_bar(log.entries(), "Sampling", None)
    fit = fit_feature_maps(entries, log.settings_with_features())
    save_fitted(output, fit.maps)

    print(f"User features: {', '.join(fit.maps.user.inputs)}")
    print(f"Article features: {', '.join(fit.maps.article.inputs)}")
    print(f"Fitted on {fit.views:,} views with {fit.clicks:,} clicks.")
    if fit.gain > 0:
        print(f"On held-out views, the regression cuts log loss by {fit.gain:.2%}.")
    else:
        print("Warning: on held-out views, these features predict clicks no better than none.")
    for note in log.notes():
        print(f"Note: {note}")
    print(f"Wrote the maps. Start a worker with --features-file {output}")
