"""`hmmlab score`."""

from typing import Annotated

import typer

import hmmlab as hl
from hmmlab.cli.messages import say
from hmmlab.cli.options import DataFiles, DataOptions, Json, ModelFile, Output, To, Unknown
from hmmlab.cli.output import Destination, print_json
from hmmlab.errors import InputError


def command(
    model_file: ModelFile,
    files: DataFiles,
    options: DataOptions,
    each: Annotated[bool, typer.Option("--each", help="Print a row for each sequence, not the total.")] = False,
    unknown: Unknown = "error",
    output: Output = None,
    to: To = None,
    json: Json = False,
) -> None:
    """Say how likely the data is under a model.

    Prints the total log-likelihood; -o also writes each sequence's.
    """
    model = hl.load(model_file)
    with options.using():
        from hmmlab.io.results import Rows, per_sequence

    destination = Destination(output, to, json, [model_file, *files])
    if destination.format == "bed":
        raise InputError("scores are not segments, so they cannot be written as BED")
    with options.open(files, model) as data:
        scores = model.log_likelihood(data, unknown=unknown)
    total, impossible = float(scores.sum()), scores == -float("inf")
    if impossible.any():
        say(f"{impossible.sum():,} impossible under the model, the first being {data.name(int(impossible.argmax()))}")
    if each or output or to:
        destination.send(Rows.of(per_sequence(data, {"steps": data.lengths, "log_likelihood": scores})))
        if not destination.path:
            return
    if json:
        sizes = {"sequences": len(data), "steps": len(data.values), "impossible": int(impossible.sum())}
        print_json({"log_likelihood": total, **sizes})
    else:
        print(f"log-likelihood {total:.6f}")
