"""What the commands that read a log have in common."""

import gc
import logging
from collections.abc import Callable, Collection
from importlib.util import find_spec
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from banditstream.cli.options import Command, keyword, with_flags
from banditstream.errors import UserError

if TYPE_CHECKING:
    from banditstream.offline.logs import LogOptions


def _time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise UserError(f"unknown time zone {name!r}; give UTC or such as Europe/Paris") from None


LogFile = Annotated[Path, typer.Argument(metavar="LOG", help="The log. It may be gzipped.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write.")]


def _flag(name: str, kind: object, text: str, metavar: str | None = None, **more: Any) -> Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=text, metavar=metavar, **more)
    return keyword(name, Annotated[kind, option], False if kind is bool else None)


_FLAGS = [
    _flag(
        "format",
        str | None,
        "events, csv, parquet, r6a, r6b, obd or metarank. Unset: tell it from the file.",
        "NAME",
    ),
    _flag(
        "column", list[str] | None, "A table's name for a column, as in ts=shown_at.", "OURS=THEIRS"
    ),
    _flag(
        "category_field",
        str | None,
        "The field of a Metarank item that holds its categories.",
        "NAME",
    ),
    _flag("log_scale", list[str] | None, "Replace an article feature with log(1 + x).", "FEATURE"),
    _flag("standardise", bool, "Scale article features to mean 0 and variance 1."),
    _flag("skip_bad", bool, "Skip lines that cannot be read."),
    _flag(
        "time_zone",
        ZoneInfo | None,
        "For a table's times that have no offset: UTC, or such as Europe/Paris.",
        "NAME",
        parser=_time_zone,
    ),
]


def reads_log(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Replace the command's `how` parameter with the flags that say how to read a log."""
    flags = [flag for flag in _FLAGS if flag.name not in without]
    return lambda command: with_flags(command, "how", flags, _log_options)


def _log_options(
    column: list[str] | None, log_scale: list[str] | None = None, **others: Any
) -> LogOptions:
    _prepare_offline_work()
    from banditstream.offline.logs import LogOptions

    return LogOptions(columns=_read_columns(column), log_scale=split_names(log_scale), **others)


def _prepare_offline_work() -> None:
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


def _read_columns(values: list[str] | None) -> dict[str, str]:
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
