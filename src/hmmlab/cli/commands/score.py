"""`hmmlab score`."""

from typing import Annotated, Any

import hmmlab as hl
from hmmlab.cli.messages import say
from hmmlab.cli.options import DataFiles, DataOptions, Json, ModelFile, Output, Scheduler, To, Unknown, flag
from hmmlab.cli.output import Destination, print_json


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
    with options.spread(scheduler, files, model) if scheduler else options.open(files, model) as data:
        if isinstance(data, hl.Sequences):
            scores = model.log_likelihood(data, unknown=unknown)
            if tabled:
                destination.send(rows_of(data, scores))
        else:
            scores = data.log_likelihood(model, unknown=unknown)
            if tabled:
                destination.scatter(data, lambda part: rows_of(part, model.log_likelihood(part, unknown=unknown)))
        total, lengths, impossible = float(scores.sum()), data.lengths, scores == -float("inf")
        if count := int(impossible.sum()):
            more = f", as are {count - 1:,} more" * (count > 1)
            say(f"{data.name(int(impossible.argmax()))} is impossible under the model{more}")
    if tabled and not destination.path:
        return
    if json:
        sizes = {"sequences": len(lengths), "steps": int(lengths.sum()), "impossible": count}
        print_json({"log_likelihood": total, **sizes})
    else:
        print(f"log-likelihood {total:.6f}")
