"""`hmmlab decode`."""

from typing import TYPE_CHECKING, Annotated

import typer

import hmmlab as hl
from hmmlab.cli.options import DataFiles, DataOptions, Json, ModelFile, Output, To, Unknown
from hmmlab.cli.output import Destination, print_json
from hmmlab.errors import InputError

if TYPE_CHECKING:
    pass


def flag(name: str, help: str, *more: str) -> typer.models.OptionInfo:
    return typer.Option(name, *more, help=help)


def command(
    model_file: ModelFile,
    files: DataFiles,
    options: DataOptions,
    probabilities: Annotated[bool, flag("--probabilities", "Add each state's probability at each step.", "-p")] = False,
    segments: Annotated[bool, flag("--segments", "A row for each run of a state, as BED always has.")] = False,
    filtered: Annotated[bool, flag("--filtered", "The likeliest state given the past only: no look-ahead.")] = False,
    unknown: Unknown = "error",
    output: Output = None,
    to: To = None,
    json: Json = False,
) -> None:
    """Find the state of each step.

    By default they are those of the most probable path (Viterbi).
    """
    model = hl.load(model_file)
    with options.using():
        from hmmlab.io.writing import as_rows

    destination = Destination(output, to, json, [model_file, *files])
    if probabilities and (segments or destination.format == "bed"):
        raise InputError("probabilities are for each step, so they cannot be written with segments or as BED")
    with options.open(files, model) as data:
        if filtered:
            table = model.filter(data, unknown=unknown)
            path = hl.Path(data.like(table.values.argmax(axis=1)), model.names, None)
        else:
            table = model.posterior(data, unknown=unknown) if probabilities else None
            path = model.viterbi(data, unknown=unknown)
    rows = as_rows(path, destination.format, probabilities=table if probabilities else None, segments=segments)
    destination.send(rows)
    if json and destination.path:
        total = None if path.log_prob is None else float(path.log_prob.sum())
        print_json({"log_prob": total, "sequences": len(data), "steps": len(data.values), "rows": rows.length})
