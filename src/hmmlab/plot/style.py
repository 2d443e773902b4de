"""What all the pictures share."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import Patch

from hmmlab.display.blocks import cells_wide
from hmmlab.display.words import labels
from hmmlab.errors import InputError

T = TypeVar("T")

# Okabe and Ito's seven colours. Each further one is as far as can be from all before it, in normal vision and
# under simulated protanopia, deuteranopia and tritanopia.
_PALETTE = """
#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #f0e442 #553311 #aadd88 #770044 #442299 #9988ff #00eebb #886633
#771177 #aa3377 #aa9955 #ddccee #6655cc #aa0044 #ddbb55 #ff4477 #774400 #aaaacc #eeaa99 #993388 #7788dd #446655
#115533 #559922 #99ee77 #bb44bb
""".split()  # noqa: SIM905

INK, GREY, FAINT = "#1c1c1c", "#666666", "#cccccc"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For every text that holds a user's name: $x_1$ is not a formula."""
MOST_STATES = 40  # in a picture that names each


def colour(state: int) -> str:
    """The colour of the state with this code, the same in every picture. After 32 states they repeat."""
    return _PALETTE[state % len(_PALETTE)]


def tint(state: int, strength: float = 0.3) -> str:
    """The state's colour, mixed with white."""
    return to_hex(tuple(1 - strength * (1 - np.array(to_rgb(colour(state))))))


def ink_on(background: Any) -> str:
    """Black or white, whichever reads better."""
    return "black" if np.array(to_rgb(background)) ** 2.2 @ [0.2126, 0.7152, 0.0722] > 0.18 else "white"


def extent(lines: Sequence[str], size: float) -> tuple[float, float]:
    """Roughly the width and height of some text, in points."""
    return 0.6 * size * max(map(cells_wide, lines), default=0), 1.2 * size * len(lines)


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The given axes, or those of a new figure of so many inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def points(ax: Axes) -> tuple[float, float]:
    """The width and height of the room that the axes have."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def state_legend(ax: Axes, names: Sequence[Any], states: Iterable[int], title: str) -> None:
    """Above the axes, in as many columns as fit."""
    states = list(states)
    words = labels(
        (names[i] if isinstance(names[i], str) or len(states) > 8 else f"state {names[i]}" for i in states), 20
    )
    columns = int(np.clip(points(ax)[0] // (extent(words, 8)[0] + 26), 1, len(states)))
    legend = ax.legend(
        [Patch(color=colour(i)) for i in states],
        [""] * len(states),  # a label that starts with an underscore would be dropped
        title=title,
        alignment="left",
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=8,
        title_fontsize=8,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=1.2,
        borderaxespad=0,
    )
    for text, word in zip(legend.get_texts(), words, strict=True):
        text.set(text=word, **LITERAL)


def expect(given: Any, kind: type[T], advice: str) -> T:
    """The argument, if it is of the right kind."""
    if not isinstance(given, kind):
        raise InputError(f"this takes {advice}, not a {type(given).__name__}")
    return given
