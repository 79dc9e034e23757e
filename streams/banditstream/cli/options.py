"""Gives a command a flag for every setting, or for the parts of another parameter."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from banditstream.settings import Settings, load_settings

type Command = Callable[..., None]


def with_settings(command: Command) -> Command:
    """Replace the command's `settings` parameter with `--config` and the settings' flags."""

    def build(config: Path | None, **flags: str | None) -> Settings:
        return load_settings({k: value for k, value in flags.items() if value is not None}, config)

    own = _parameters(command)
    config = typer.Option(envvar="BANDITSTREAM_CONFIG", help="A TOML file of settings.")
    flags = [_flag(name) for name in Settings.model_fields if name not in own]
    return with_flags(
        command, "settings", [keyword("config", Annotated[Path | None, config]), *flags], build
    )


def with_flags(
    command: Command, name: str, flags: list[inspect.Parameter], build: Callable[..., object]
) -> Command:
    """Replace one of the command's parameters with flags, from whose values `build` makes it."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        arguments[name] = build(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments)

    own = [p for p in _parameters(command).values() if p.name != name]
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return run


def _parameters(command: Command) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(command, annotation_format=Format.FORWARDREF).parameters


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=field.description,
        metavar="VALUE",
        show_default=False if field.default in (None, []) else str(field.default),
    )
    return keyword(name, Annotated[str | None, option])


def keyword(name: str, annotation: Any, default: object = None) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
