"""`hmmlab decode`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import hmmlab as hl
from hmmlab.cli.options import DataOptions, Json, ModelFile, Output, Scheduler, To, Unknown, flag, option
from hmmlab.cli.output import Destination, print_json
from hmmlab.errors import InputError

if TYPE_CHECKING:
    from hmmlab.io.results import Rows


def command(
    model_file: ModelFile,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="DATA", help="Tables, FASTA, FASTQ or text; - is standard input.")
    ] = None,
    output: Output = None,
    probabilities: Annotated[
        bool, flag("--probabilities", "Add each state's probability at each step.", "--posterior", "-p")
    ] = False,
    segments: Annotated[bool, flag("--segments", "A row for each run of a state, as BED always has.")] = False,
    filtered: Annotated[bool, flag("--filtered", "The likeliest state given the past only.", "--filter")] = False,
    most_correct: Annotated[
        bool, flag("--most-correct", "The possible path with the most states right, on average.")
    ] = False,
    paths: Annotated[int | None, option("K", "The K most probable paths, a row for each.")] = None,
    follow: Annotated[bool, flag("--follow", "Answer each line of standard input as it arrives.")] = False,
    unknown: Unknown = "error",
    to: To = None,
    json: Json = False,
    *,
    options: DataOptions,
    scheduler: Scheduler = None,
) -> None:
    """Find the state of each step.

    By default they are those of the most probable path (Viterbi), given the whole sequence.
    """
    model, files = hl.load(model_file), files or []
    with options.using():
        from hmmlab import checks
        from hmmlab.io.results import Rows, ranked_paths
        from hmmlab.io.writing import as_rows

    destination = Destination(output, to, json, [model_file, *files], segments=True)
    format, ranked = destination.format, paths is not None
    paths = checks.whole(paths, "--paths", 1) if ranked else None
    runs = {"--segments": segments, "BED": format == "bed" and not segments}
    _at_most_one({"--filtered": filtered, "--most-correct": most_correct, "--paths": ranked})
    _at_most_one({"--probabilities": probabilities, "--paths": ranked, **runs})
    if follow:
        from hmmlab.cli.following import answer_lines

        others: dict[str, Any] = {
            "--most-correct": most_correct,
            "--paths": ranked,
            "--order": options.order,
            "--wide": options.wide,
        }
        others |= {"-o": destination.path, "--scheduler": scheduler, "Parquet": format == "parquet", **runs}
        _at_most_one({"--follow": True, "a file of data": files not in ([], ["-"]), **others})
        return answer_lines(model, options, format, probabilities=probabilities, unknown=unknown)
    if not files:
        raise InputError("name the data to decode: files, or - for standard input")

    def decoded(data: Any) -> "tuple[Rows, float | None]":
        """The table, and the log-probability of its best paths."""
        if paths is not None:
            best = model.best_paths(data, paths, unknown=unknown)
            return Rows.of(ranked_paths(data, best, typed=destination.typed)), sum(own[0].log_prob for own in best)
        if filtered:
            table = model.filter(data, unknown=unknown)
            path = hl.Path(data.like(table.values.argmax(axis=1)), model.names, None)
        else:
            path = (model.posterior_path if most_correct else model.viterbi)(data, unknown=unknown)
            table = model.posterior(data, unknown=unknown) if probabilities else None
        rows = as_rows(path, format, probabilities=table if probabilities else None, segments=segments)
        return rows, None if filtered else float(path.log_prob.sum())

    if scheduler:
        with options.spread(scheduler, files, model) as spread:
            return destination.scatter(spread, lambda part: decoded(part)[0])
    with options.open(files, model) as data:
        rows, log_prob = decoded(data)
    destination.send(rows)
    if json and destination.path:
        print_json({"log_prob": log_prob, "sequences": len(data), "steps": len(data.values), "rows": rows.length})


def _at_most_one(given: dict[str, Any]) -> None:
    if len(chosen := [name for name, on in given.items() if on]) > 1:
        raise InputError(f"{chosen[0]} cannot go with {chosen[1]}")
