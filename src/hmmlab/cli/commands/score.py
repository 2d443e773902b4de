"""`hmmlab score`."""

from typing import Annotated, Any

import hmmlab as hl
from hmmlab.cli.messages import say
from hmmlab.cli.options import DataFiles, DataOptions, Json, ModelFile, Output, Scheduler, To, Unknown, flag
from hmmlab.cli.output import Destination, print_json
from hmmlab.errors import InputError


def command(
    model_file: ModelFile,
    files: DataFiles,
    output: Output = None,
    each: Annotated[bool, flag("--each", "Print a row for each sequence, not the total.")] = False,
    unknown: Unknown = "error",
    to: To = None,
    json: Json = False,
    *,
    options: DataOptions,
    scheduler: Scheduler = None,
) -> None:
    """Say how likely the data is under a model.

    Prints the total log-likelihood; -o also writes each sequence's.
    """
    model = hl.load(model_file)
    with options.using():
        from hmmlab.io.results import Rows, per_sequence

    def rows_of(data: Any, scores: Any) -> Rows:
        return Rows.of(per_sequence(data, {"steps": data.lengths, "log_likelihood": scores}))

    destination, tabled = Destination(output, to, json, [model_file, *files]), each or output or to
    if destination.format == "bed":
        raise InputError("scores are not segments, so they cannot be written as BED")
    if scheduler:
        with options.spread(scheduler, files, model) as spread:
            scores, lengths = spread.log_likelihood(model, unknown=unknown), spread.lengths
            if tabled:
                destination.scatter(spread, lambda part: rows_of(part, model.log_likelihood(part, unknown=unknown)))
    else:
        with options.open(files, model) as data:
            scores, lengths = model.log_likelihood(data, unknown=unknown), data.lengths
        if tabled:
            destination.send(rows_of(data, scores))
    total, impossible = float(scores.sum()), scores == -float("inf")
    if impossible.any():
        first = f"sequence {impossible.argmax()}" if scheduler else data.name(int(impossible.argmax()))
        say(
            f"{first} is impossible under the model"
            + f", as are {impossible.sum() - 1:,} more" * int(impossible.sum() > 1)
        )
    if tabled and not destination.path:
        return
    if json:
        sizes = {"sequences": len(lengths), "steps": int(lengths.sum()), "impossible": int(impossible.sum())}
        print_json({"log_likelihood": total, **sizes})
    else:
        print(f"log-likelihood {total:.6f}")
