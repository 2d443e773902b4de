"""The `hmmlab` command."""

import atexit
import dataclasses
import functools
import gc
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from hmmlab import __version__
from hmmlab.cli import commands
from hmmlab.cli.messages import reporting

# Plain help: Rich's takes longer to import than everything else here together.
_PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, by default the process's own, and exit with its status."""
    # Searching the libraries' objects for garbage, as they load and again at exit, is a third of a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app()(arguments, prog_name="hmmlab")


def app() -> typer.Typer:
    """The application, with a command for each module of `commands`."""
    root = typer.Typer(
        callback=_root,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
        **_PLAIN,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        if hasattr(module, "subcommands"):
            group = typer.Typer(help=module.__doc__, **_PLAIN)
            for function in module.subcommands:
                group.command(function.__name__.rstrip("_").replace("_", "-"))(_wrapped(function))
            root.add_typer(group, name=found.name)
        else:
            root.command(found.name)(_wrapped(module.command))
    return root


def _version(asked: bool) -> None:
    if asked:
        print(f"hmmlab {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Hidden Markov models, from your file to the answer."""


def _wrapped(function: Callable[..., None]) -> Callable[..., None]:
    """The command with its errors as messages, and each dataclass among its parameters spread into options."""
    own = inspect.signature(function, eval_str=True).parameters
    groups = {name: own[name].annotation for name in own if dataclasses.is_dataclass(own[name].annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in fields.get(name, {name: own[name]}).values()
    ]

    @functools.wraps(function)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        with reporting():
            function(**given)

    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return run
