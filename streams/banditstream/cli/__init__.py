"""The command line. Each command has a module that imports its heavy parts only when it runs."""

import sys
from importlib import import_module

import typer

from banditstream.errors import UserError

COMMANDS: list[str] = [
    "demo",
    "send",
    "run",
    "status",
    "export",
    "replay",
    "simulate",
    "convert",
    "evaluate",
    "fit-priors",
    "fit-features",
]


def build_app(chosen: str | None = None) -> typer.Typer:
    app = typer.Typer(
        help="A real-time recommender that needs nothing but Kafka.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        function = str(name).replace("-", "_")
        app.command(name)(getattr(import_module(f"banditstream.cli.{function}"), function))
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="banditstream")
    except (UserError, OSError) as error:
        sys.exit(f"banditstream: {error}")
