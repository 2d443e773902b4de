"""`hmmlab sample`."""

from typing import Annotated

import hmmlab as hl
from hmmlab.cli.options import Json, ModelFile, Output, To, option
from hmmlab.cli.output import Destination

_STEPS = 100


def command(
    model_file: ModelFile,
    steps: Annotated[
        int | None,
        option("N", f"Of each sequence. By default {_STEPS}, or until the model ends it.", "--steps", "--length", "-n"),
    ] = None,
    sequences: Annotated[int, option("N", "How many sequences. By default, one.")] = 1,
    seed: Annotated[int | None, option("N", "The same seed gives the same sample.")] = None,
    output: Output = None,
    to: To = None,
    json: Json = False,
) -> None:
    """Draw observations, and their states, from a model."""
    import numpy as np

    from hmmlab import checks
    from hmmlab.columns import Frame
    from hmmlab.io.writing import as_rows

    model = hl.load(model_file)
    destination = Destination(output, to, json, [model_file], segments=True)
    steps = _STEPS if steps is None and model.end is None else steps
    seed = None if seed is None else checks.whole(seed, "--seed")
    sample = model.sample(steps, sequences=checks.whole(sequences, "--sequences", 1), seed=seed)
    states, values = sample.states, sample.observations.values
    if model.columns and isinstance(values, np.ndarray):
        values = Frame.of(dict(zip(model.columns, values.reshape(len(values), len(model.columns)).T, strict=True)))
    destination.send(as_rows(hl.Sample(states, model.names, states.like(values)), destination.format))
