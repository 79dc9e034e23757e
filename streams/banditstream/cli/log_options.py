"""What the commands that read a log have in common."""

import gc
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from banditstream.errors import UserError


def _time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise UserError(f"unknown time zone {name!r}; give UTC or such as Europe/Paris") from None


LogFile = Annotated[Path, typer.Argument(metavar="LOG", help="The log. It may be gzipped.")]
Format = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="events, csv, parquet, r6a, r6b, obd or metarank. Unset: tell it from the file.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="OURS=THEIRS", help="A table's name for a column, as in ts=shown_at."),
]
CategoryField = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The field of a Metarank item that holds its categories."),
]
LogScale = Annotated[
    list[str] | None,
    typer.Option(metavar="FEATURE", help="Replace an article feature with log(1 + x)."),
]
Standardise = Annotated[
    bool, typer.Option("--standardise", help="Scale article features to mean 0 and variance 1.")
]
TimeZone = Annotated[
    ZoneInfo | None,
    typer.Option(
        parser=_time_zone,
        metavar="NAME",
        help="For a table's times that have no offset: UTC, or such as Europe/Paris.",
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Skip lines that cannot be read.")]


def prepare_offline_work() -> None:
    missing = [name for name in ("matplotlib", "polars", "sklearn") if find_spec(name) is None]
    if missing:
        raise UserError(
            f"this command needs the offline extra ({missing[0]} is missing): "
            "in a clone of the project, run pip install '.[offline]'"
        )
    # Each policy would warn of the same unlisted features. The commands say it once.
    logging.getLogger("banditstream.features").setLevel(logging.ERROR)
    # By default the collector walks the held rounds over and over, for 40% of the time.
    gc.set_threshold(100_000, 50, 100)


def split_names(values: list[str] | None) -> list[str]:
    """The values of an option that may be repeated or hold commas."""
    names = (name.strip() for value in values or () for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


def read_columns(values: list[str] | None) -> dict[str, str]:
    columns = {}
    for pair in split_names(values):
        ours, _, theirs = pair.partition("=")
        if not theirs:
            raise UserError(f"--column {pair}: expected OURS=THEIRS, as in ts=shown_at")
        columns[ours.strip().lower()] = theirs
    return columns


def check_output(path: Path | None, log: Path) -> None:
    """Fail before the work, not after it."""
    if path is None:
        return
    if path.resolve() == log.resolve():
        raise UserError(f"cannot write {path}: it is the log itself")
    if path.is_dir() or not path.parent.is_dir():
        why = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise UserError(f"cannot write {path}: {why}")
