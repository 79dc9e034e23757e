"""`banditstream evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from banditstream.cli import log_options as options
from banditstream.cli.options import with_settings
from banditstream.errors import UserError
from banditstream.settings import Settings

if TYPE_CHECKING:
    from banditstream.offline.logs import LogOptions

Policies = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAMES",
        help="Such as random,linucb:alpha=0.1,blend.  "
        "[default: random, popularity, linucb and --policy]",
    ),
]
Estimators = Annotated[
    list[str] | None,
    typer.Option(
        "--estimators",
        "--estimator",
        metavar="NAMES",
        help="replay, ips, snips, dr or lists.  [default: the soundest that the log supports]",
    ),
]
Shares = Annotated[
    str,
    typer.Option(
        metavar="PERCENTAGES", help="Shares of the data to learn from, as in 100,30,20,10,5,1."
    ),
]
Reruns = Annotated[
    int,
    typer.Option(min=0, help="Runs on half of the users, so that intervals allow for luck."),
]
SweepText = Annotated[
    str | None, typer.Option(metavar="NAME=VALUES", help="Such as alpha=0.05,0.1,0.2.")
]
Picks = Annotated[int, typer.Option(min=1, help="For lists: items to pick from each list.")]
BatchSize = Annotated[
    int | None,
    typer.Option(min=1, help="Impressions between updates.  [default: 1/1000 of the log]"),
]
IsRandom = Annotated[
    bool, typer.Option("--random", help="Impressions that name no policy were uniformly random.")
]
WarmLog = Annotated[Path | None, typer.Option(help="An earlier log, for the warm baselines.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Report = Annotated[Path | None, typer.Option(help="Also write an HTML report to this file.")]


@with_settings
@options.reads_log()
def evaluate(
    settings: Settings,
    how: LogOptions,
    file: options.LogFile,
    policies: Policies = None,
    estimators: Estimators = None,
    shares: Shares = "100",
    reruns: Reruns = 5,
    sweep: SweepText = None,
    picks: Picks = 4,
    batch: BatchSize = None,
    random: IsRandom = False,
    warm_log: WarmLog = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Estimate from a log the click rate that each policy would have had."""
    import msgspec
    from rich.console import Console

    from banditstream.offline.evaluation.evaluate import evaluate as evaluate_log
    from banditstream.offline.evaluation.plan import Plan, Sweep
    from banditstream.offline.evaluation.terminal import print_evaluation
    from banditstream.offline.logs import open_log
    from banditstream.offline.progress import progress_bar

    options.check_output(report, file)
    plan = Plan(
        options.split_names(policies or ["random", "popularity", "linucb", settings.policy]),
        [name.lower() for name in options.split_names(estimators)],
        [_percentage(text) for text in options.split_names([shares])],
        reruns,
        Sweep.parse(sweep) if sweep else None,
        picks,
        batch,
        random,
        open_log(warm_log, settings, how) if warm_log else None,
    )
    evaluation = evaluate_log(open_log(file, settings, how), plan, progress_bar)

    if as_json:
        print(msgspec.json.format(msgspec.json.encode(evaluation)).decode())
    else:
        print_evaluation(evaluation, Console())
    if report:
        from banditstream.offline.evaluation.report import render_report

        try:
            report.write_text(render_report(evaluation), encoding="utf-8")
        except OSError as error:
            raise UserError(f"cannot write {report}: {error.strerror}") from None


def _percentage(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise UserError(f"--shares takes percentages such as 100,10,1, not {text!r}") from None
