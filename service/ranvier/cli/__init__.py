"""The `ranvier` command. Commands import what they need as they run, so that `--help` is quick."""

import sys
from importlib.metadata import entry_points
from typing import Annotated, Any

import typer

from ranvier import __version__
from ranvier.cli import commands
from ranvier.errors import RanvierError


def main() -> None:
    if sys.platform == "win32":
        sys.exit("ranvier: Windows is not supported; use WSL, or the container image")
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    own: list[Any] = [commands.serve, commands.models, commands.inspect, commands.predict, commands.bento]
    for command in own + [entry.load() for entry in entry_points(group="ranvier.commands")]:
        app.command()(command)
    try:
        app()
    except (RanvierError, OSError) as error:
        sys.exit(f"ranvier: {' '.join(str(error).split())}")


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"ranvier {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Serves ONNX models, fast; reads digits, and tags, classifies and translates text.

    Exit codes: 0 done, 1 failed (for `predict`, on any input), 2 wrong usage.
    """
