"""`decode --follow`: each line of standard input is answered before the next is read."""

import csv
import io
import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from hmmlab.cli.messages import FAILED, say, tell
from hmmlab.cli.options import DataOptions
from hmmlab.cli.output import tamed
from hmmlab.display.words import counted
from hmmlab.errors import InputError, StepError
from hmmlab.io.formats import inert
from hmmlab.io.layout import free_names
from hmmlab.io.lines import Lines
from hmmlab.io.reading import asked
from hmmlab.model import HMM


def answer_lines(model: HMM, options: DataOptions, format: str, *, probabilities: bool, unknown: str) -> None:
    """Print each step's likeliest state given the past. A bad line is reported and passed over, and fails the end."""
    lines = Lines(*asked(model, options.keywords()), math.prod(model.emissions.shape))
    streams: dict[Any, Any] = defaultdict(lambda: model.stream(unknown=unknown))
    model.stream(unknown=unknown).update(None)  # compiles now, not at the first line
    added = ["state", *([*(f"p_{state}" for state in model.states), "log_likelihood"] if probabilities else [])]
    answer, bad, missing = None, 0, 0
    try:
        text = io.TextIOWrapper(sys.stdin.buffer, options.encoding or "utf-8-sig", "replace")
    except LookupError as error:
        raise InputError(str(error)) from None
    for number, line in enumerate(text, 1):
        place = f"standard input, line {number}"
        try:
            for cells, sequence, observation in lines.read(line, place) if number > (options.skip or 0) else ():
                stream = streams[sequence]
                shares = stream.update(observation)
                missing += observation.count(None) if isinstance(observation, tuple) else observation is None
                answer = answer or _printer([*lines.names, *free_names(added, lines.names)], format)
                more = [*shares.tolist(), stream.score] if probabilities else []
                answer([*cells, model.states[shares.argmax()], *more])
        except (InputError, csv.Error) as error:
            if isinstance(error, StepError):
                error.place = place
            tell("error", error if place in str(error) else f"{place}: {error}")
            bad += 1
    steps = sum(stream.steps for stream in streams.values())
    say(f"read standard input: {counted(len(streams), 'sequence')}, {counted(steps, 'step')}, {missing:,} missing")
    if bad:
        raise SystemExit(FAILED)


def _printer(names: Sequence[str], format: str) -> Callable[[Sequence[Any]], None]:
    """A function that prints a row at once: as CSV or TSV, under a header, or as a line of JSON."""
    writer = csv.writer(sys.stdout, delimiter="\t" if format == "tsv" else ",", lineterminator="\n")
    spelt = (lambda cell: tamed(inert(cell))) if sys.stdout.isatty() else inert

    def answer(row: Sequence[Any]) -> None:
        if format == "json":
            print(json.dumps(dict(zip(names, row, strict=True))))
        else:
            writer.writerow([spelt(cell) if isinstance(cell, str) else cell for cell in row])
        sys.stdout.flush()

    if format != "json":
        answer(names)
    return answer
