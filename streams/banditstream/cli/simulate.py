"""`banditstream simulate`."""

import json
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from banditstream.cli.options import with_settings
from banditstream.errors import UserError
from banditstream.settings import Settings

Worlds = Annotated[
    str, typer.Option("--worlds", "--world", help="Names, or tuning, reporting or all.")
]
Policies = Annotated[
    str | None,
    typer.Option(
        help="Such as random,linucb:alpha=0.1,blend. The first is the reference for lift.  "
        "[default: random, popularity, linucb and --policy; with --events, --policy alone]"
    ),
]
Seeds = Annotated[
    int | None,
    typer.Option(min=1, help="Runs of each, from --seed up.  [default: 3; with --events, 1]"),
]
Impressions = Annotated[
    int | None,
    typer.Option(min=1, max=10_000_000, help="Impressions in a run.  [default: the world's own]"),
]
Events = Annotated[
    Path | None, typer.Option(help="Write one run's events to this file (.gz is gzipped), or -.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


@with_settings
def simulate(
    settings: Settings,
    worlds: Worlds = "news",
    policies: Policies = None,
    seeds: Seeds = None,
    impressions: Impressions = None,
    events: Events = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies on simulated readers, or write a simulated log."""
    from rich.console import Console
    from rich.progress import track

    from banditstream.baselines import LogSummary
    from banditstream.files import event_writer
    from banditstream.simulation.comparison import Contender, find_worlds
    from banditstream.simulation.results import Results

    usual = [settings.policy] if events else ["random", "popularity", "linucb", settings.policy]
    contenders = [Contender.parse(text) for text in _names(policies or ",".join(usual), "policies")]
    for contender in contenders:  # A mistake in the last one should not wait for the others' runs.
        contender.build(settings, LogSummary(settings))
    chosen = find_worlds(_names(worlds.lower(), "worlds"))
    if impressions:
        chosen = [world.resized(impressions) for world in chosen]
    seed_range = range(settings.seed, settings.seed + (seeds or (1 if events else 3)))
    runs = list(product(chosen, seed_range, contenders))
    if events and len(runs) > 1:
        raise UserError("--events writes one run: give one world, one policy and one seed")

    results, stderr = Results(list(seed_range)), Console(stderr=True)
    mark = "random" if contenders[0].policy == "uniform" else None  # `evaluate` looks for it.
    with event_writer(events, mark) if events else nullcontext() as record:
        quiet = bool(events) or not stderr.is_terminal
        for world, seed, contender in track(runs, "Simulating", console=stderr, disable=quiet):
            results.add(world.name, str(contender), contender.play(world, seed, settings, record))

    console = stderr if str(events) == "-" else Console()
    if as_json:
        print(json.dumps(results.as_json(), indent=2), file=console.file)
    else:
        console.print(results.as_table())


def _names(text: str, flag: str) -> list[str]:
    names = list(dict.fromkeys(name for part in text.split(",") if (name := part.strip())))
    if not names:
        raise UserError(f"--{flag} needs at least one name")
    return names
