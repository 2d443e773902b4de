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
    from hmmlab.arrays import require
    from hmmlab.columns import Frame, concatenate, plain
    from hmmlab.engine.walks import walks
    from hmmlab.io.writing import as_rows

    model = hl.load(model_file)
    destination = Destination(output, to, json, [model_file], segments=True)
    rng = np.random.default_rng(None if seed is None else checks.whole(seed, "--seed"))
    steps = _STEPS if steps is None and model.end is None else steps
    size = checks.whole(sequences, "--sequences", 1) * max(steps or 1, 1) * (40 + 16 * sum(model.emissions.shape))
    require(size, "the sample", "take fewer steps or sequences")
    first = model.sample(steps, seed=rng)
    states, values = hl.Sequences([first.states]), plain(first.observations)
    if sequences > 1:
        codes, lengths = walks(model.chain, sequences - 1, steps, rng)
        states = hl.Sequences.from_lengths(np.append(first.states, codes), np.append(len(values), lengths))
        values = concatenate([values, plain(model.emissions.sample(codes, rng))])
    if model.columns and isinstance(values, np.ndarray):
        values = Frame.of(dict(zip(model.columns, values.reshape(len(values), len(model.columns)).T, strict=True)))
    destination.send(as_rows(hl.Sample(states, model.names, states.like(values)), destination.format))
