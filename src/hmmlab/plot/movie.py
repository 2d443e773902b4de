"""The chain running, as a GIF."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import Circle
from PIL import Image

from hmmlab import checks
from hmmlab.arrays import Ints
from hmmlab.display.series import Series, observation_words, series_of
from hmmlab.display.words import label
from hmmlab.emissions import Precomputed
from hmmlab.engine.sampling import walks
from hmmlab.errors import InputError
from hmmlab.files import PathLike, replacing
from hmmlab.model import HMM
from hmmlab.plot.chain import Ring, xy
from hmmlab.plot.graph import model_of
from hmmlab.plot.style import INK, axes, colour, extent, ink_on
from hmmlab.sequences import one

_MOST_STEPS = 500
_ON_THE_WAY = (0.3, 0.5, 0.7)  # where the frames between two steps show the token


class Run(NamedTuple):
    states: Ints
    series: list[Series]  # the columns of what they emit, if the model can say
    starts: list[int]  # the steps at which a sequence begins


def run(model: HMM, steps: int, seed: int | None) -> Run:
    """So many random steps. A chain that stops begins again."""
    rng, family = checks.generator(seed), model.emissions
    parts, starts = [], [0]
    while starts[-1] < steps:
        parts.append(walks(model.chain, 1, steps - starts[-1], rng)[0])
        starts.append(starts[-1] + len(parts[-1]))
    states = np.concatenate(parts)
    if isinstance(family, Precomputed):
        return Run(states, [], starts[:-1])
    encoded = model.encode_sequences(one(family.sample(states, rng)), False)
    return Run(states, series_of(family, model.columns, encoded), starts[:-1])


def animation(
    model: HMM, path: PathLike, ax: Axes | None = None, *, steps: int = 20, seed: int | None = 0, seconds: float = 0.8
) -> Axes:
    """Save a GIF of the chain as it moves and emits, at so many seconds a step. The axes keep its last frame."""
    model = model_of(model)
    if checks.whole(steps, "steps", 1) > _MOST_STEPS:
        raise InputError(f"an animation takes up to {_MOST_STEPS} steps, not {steps:,}")
    pace = 1000 * float(checks.numbers(seconds, "seconds", [0], least=0.2, most=60))
    ring = Ring(model, floor=50)
    ax = ring.draw(axes(ax, *ring.inches))
    frames = list(_frames(ring, *run(model, steps, seed)))
    between = len(_ON_THE_WAY)
    times = [pace * (0.6 if n % (between + 1) == 0 else 0.4 / between) for n in range(len(frames))]
    with replacing(path) as stream:
        frames[0].save(stream, "GIF", save_all=True, append_images=frames[1:], duration=times, loop=0, optimize=False)
    return ax


def _frames(ring: Ring, states: Ints, series: list[Series], starts: list[int]) -> Iterator[Image.Image]:
    """The diagram is drawn once, and only what moves is drawn again."""
    ax, (left, right, bottom, _) = ring.ax, ring.limits
    words = observation_words(series, slice(None), 2, 3) or [" "] * len(states)
    halo = Circle((0, 0), ring.radius + 3, fill=False, color=INK, lw=2.5 * ring.scale, zorder=5)
    token = Circle((0, 0), 4.5, color=INK, zorder=5)
    caption = ring.text(complex(0, bottom + 38), "", 9)
    pitch = extent(words, 9)[0] + 12
    count = int(np.clip((right - left) // pitch, 1, 16))
    tape = [
        ring.text(complex((n - (count - 1) / 2) * pitch, bottom + 14), "", 9, bbox={"boxstyle": "round", "ec": "none"})
        for n in range(count)
    ]
    moving = [ax.add_artist(halo), ax.add_artist(token), caption, *tape]
    for artist in moving:
        artist.set_visible(False)
    figure: Any = ax.figure.figure
    own_canvas = figure.canvas
    canvas: Any = FigureCanvasAgg(figure)
    try:
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)

        def picture() -> Image.Image:
            canvas.restore_region(background)
            for artist in moving:
                ax.draw_artist(artist)
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        palette = picture().quantize(method=Image.Quantize.MAXCOVERAGE)  # one for all frames, or colours would flicker
        for t, state in enumerate(states.tolist()):
            drawn = max(state, states[t - 1]) < ring.size and t not in starts
            for share in _ON_THE_WAY if t else ():
                halo.set_visible(False)
                token.set(visible=drawn, center=xy(ring.route(states[t - 1], state, share)) if drawn else (0, 0))
                yield picture().quantize(palette=palette, dither=Image.Dither.NONE)
            token.set_visible(False)
            halo.set(visible=state < ring.size, center=xy(ring.centres[min(state, ring.size - 1)]))
            caption.set(visible=True, text=f"step {t + 1}, in state {label(ring.model.states[state], 24)}")
            for text, step in zip(tape, range(max(t + 1 - count, 0), t + 1), strict=False):
                fill = colour(states[step])
                text.set(visible=True, text=words[step], color=ink_on(fill), backgroundcolor=fill)
            yield picture().quantize(palette=palette, dither=Image.Dither.NONE)
    finally:
        figure.set_canvas(own_canvas)
