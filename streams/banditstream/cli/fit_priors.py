"""`banditstream fit-priors`."""

from pathlib import Path
from typing import TYPE_CHECKING

from banditstream.cli import log_options as options
from banditstream.cli.options import with_settings
from banditstream.settings import Settings

if TYPE_CHECKING:
    from banditstream.offline.logs import LogOptions

MOST_ROWS = 30


@with_settings
@options.reads_log(without=["log_scale", "standardise"])
def fit_priors(
    settings: Settings,
    how: LogOptions,
    file: options.LogFile,
    output: options.Output = Path("priors.json"),
) -> None:
    """Fit each category's Beta prior to a log, for --priors-file."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from banditstream.fitted import Prior, Priors, save_fitted
    from banditstream.offline import priors
    from banditstream.offline.logs import open_log
    from banditstream.offline.progress import progress_bar

    options.check_output(output, file)
    log = open_log(file, settings, how)
    fits = priors.fit_priors(progress_bar(log.entries(), "Counting", None))
    save_fitted(output, Priors({name: Prior(fit.a, fit.b) for name, fit in fits.items()}))

    headers = (Column(name, justify="right") for name in ("users", "views", "clicks", "a", "b"))
    table = Table(Column("category", overflow="fold"), *headers, "", box=box.SIMPLE_HEAD)
    for name, fit in list(fits.items())[:MOST_ROWS]:
        counts = (f"{count:,}" for count in (fit.users, fit.views, fit.clicks))
        table.add_row(name, *counts, f"{fit.a:.2f}", f"{fit.b:.2f}", "*" * fit.borrowed)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    if any(fit.borrowed for fit in fits.values()):
        console.print("* Too little data for a strength of its own: it takes the others' median.")
    for note in log.notes():
        console.print(f"Note: {note}")
    print(f"Wrote {len(fits):,} priors. Start a worker with --priors-file {output}")
