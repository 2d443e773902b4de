"""`hmmlab report`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

import hmmlab as hl
from hmmlab.cli.options import DataOptions, ModelFile, Unknown, Weights, option
from hmmlab.cli.output import check_writable, send_text


def command(
    model_file: ModelFile,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="DATA", help="Data to decode, and to compare with the model.")
    ] = None,
    *,
    output: Annotated[Path, option("FILE", "The page to write; - is standard output.", "--output", "-o")],
    options: DataOptions,
    title: Annotated[str | None, option("TEXT", "The page's heading. By default, the model file's name.")] = None,
    weights: Weights = None,
    unknown: Unknown = "error",
) -> None:
    """Write one HTML page about a model and its data.

    It works offline, and has pictures, tables, and players that step through the calculations.
    """
    from hmmlab.report import report_html

    check_writable(output, [model_file, *(files or ())])
    model, title = hl.load(model_file), title or model_file.name
    with options.open(files, model, weights=weights) if files else contextlib.nullcontext() as data:
        page = report_html(model, data, weights=data and data.weights, title=title, unknown=unknown)
    send_text(page, output)
