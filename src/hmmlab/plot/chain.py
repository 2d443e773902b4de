"""The diagram: states on a ring, what each emits, and arrows. Places are complex numbers, in points."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from hmmlab.arrays import Array
from hmmlab.display.families import panels, phrases
from hmmlab.display.words import label, labels, probability
from hmmlab.model import HMM
from hmmlab.plot.graph import ends, line_width, main_edges, model_of
from hmmlab.plot.style import GREY, INK, LITERAL, MOST_STATES, axes, colour, extent, ink_on, points, tint

_ROOMY = 8  # the most states that get a card each; more get a line of text
_LABELLED = 24  # the most arrows between states that get their probabilities
_BEND = 0.16
_NAME, _SMALL = 10, 8  # sizes of type


def diagram(model: HMM, ax: Axes | None = None) -> Axes:
    """The states, what each emits, and arrows as thick as the transitions are likely.

    With many states it keeps each one's likeliest transitions, and says so.
    """
    ring = Ring(model_of(model))
    return ring.draw(axes(ax, *ring.inches))


def xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag


class Ring:
    """The diagram's layout. `floor` leaves so many points free below it."""

    def __init__(self, model: HMM, floor: float = 0) -> None:
        self.model, self.size = model, (size := min(model.n_states, MOST_STATES))
        self.roomy = roomy = size <= _ROOMY
        self.edges = main_edges(model, size, 4 if size <= 5 else 3 if size <= 16 else 2)
        found = panels(model.emissions, model.columns)
        if roomy:
            self.names = [textwrap.wrap(label(name, 28), 10) for name in model.states]
            self.cards = [phrases(found, i, 8 if size <= 4 else 4) for i in range(size)]
            self.radius = max(20, *(self._radius(i) for i in range(size)))
        else:
            names, said = labels(model.states[:size], 20), [", ".join(phrases(found, i, 2)[:2]) for i in range(size)]
            inside = extent(names, _SMALL)[0] < 18
            self.names = [[name] * inside for name in names]
            self.cards = [[words] if inside else [name, words] for name, words in zip(names, said, strict=True)]
            self.radius = 10
        self.loop = 16 if roomy else 6
        gap = 2 * self.radius + (100 if size <= 5 else 70 if roomy else max(15, 1000 / size - 2 * self.radius))
        if size <= 4:  # two cards stand side by side
            gap = max(gap, *(extent(card, _SMALL)[0] + 18 for card in self.cards))
        self.outward = np.exp(1j * np.pi * (0.5 + (1 - 2 * np.arange(size)) / size))
        self.centres: Array = self.outward * (gap / 2 / np.sin(np.pi / size) if size > 1 else 0)
        if size <= 4:  # loops and cards go above and below, which keeps the picture narrow
            self.outward = np.where((self.outward.imag > 0) | (size <= 2), 1j, -1j)
        corners = [corner for i in range(size) for corner in self._corners(i)]
        self.note = self._note()
        half = max(*(abs(corner.real) for corner in corners), extent(self.note, _SMALL)[0] / 2, 120 * (floor > 0)) + 4
        self.foot = min(corner.imag for corner in corners) - 6
        self.limits = -half, half, self.foot - extent(self.note, _SMALL)[1] - floor, max(c.imag for c in corners) + 4

    @property
    def inches(self) -> tuple[float, float]:
        left, right, bottom, top = self.limits
        return (right - left) / 62, (top - bottom) / 62

    def _radius(self, i: int) -> float:
        (a, b), (c, d) = extent(self.names[i], _NAME * 1.1), extent(ends(self.model, i), _SMALL - 1)
        return float(np.hypot(max(a, c), b + d) / 2 + 2)

    def _card(self, i: int) -> tuple[complex, complex]:
        """Its centre, and the way from there to a corner."""
        width, height = extent(self.cards[i], _SMALL)
        way, reach = self.outward[i], self.radius + 1.9 * self.loop + 5
        if not self.roomy:
            return self.centres[i] + way * (reach + width / 2), way * width / 2
        half = complex(width / 2 + 5, height / 2 + 5)
        if self.size <= 2:
            way, reach = -1j, self.radius + 14
        return self.centres[i] + way * (reach + abs(way.real) * half.real + abs(way.imag) * half.imag), half

    def _corners(self, i: int) -> list[complex]:
        loop = self.centres[i] + self.outward[i] * (self.radius + 0.85 * self.loop)
        boxes = [self._card(i), (self.centres[i], self.radius * (1 + 1j)), (loop, self.loop * (1 + 1j))]
        return [centre + side * half for centre, half in boxes for side in (-1, 1)]

    def _note(self) -> list[str]:
        model, shown = self.model, len(self.edges.probs)
        notes = [f"the first {self.size} of {model.n_states:,} states"] * (self.size < model.n_states)
        return notes + [f"{shown} of {model.chain.n_edges:,} transitions; rarer ones are left out"] * (
            shown < model.chain.n_edges
        )

    def route(self, i: int, j: int, share: Any) -> Any:
        """The places along the arrow from one state to another, at shares of the way from 0 to 1."""
        a, b = self.centres[i], self.centres[j]
        if i == j:
            return a + self.outward[i] * (self.radius + 0.85 * self.loop - self.loop * np.exp(-2j * np.pi * share))
        middle = (a + b) / 2
        control = middle + 1j * (b - a) * (_BEND if self.roomy else _BEND / 3)
        if not self.roomy and abs(middle) > 1:  # inwards, or it would run behind the states in between
            control -= middle * min(0.8 * abs(b - a) / abs(middle), 0.7)
        return (1 - share) ** 2 * a + 2 * share * (1 - share) * control + share**2 * b

    def draw(self, ax: Axes) -> Axes:
        left, right, bottom, top = self.limits
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        ax.set_axis_off()
        self.ax, self.scale = ax, min(np.array(points(ax)) / (right - left, top - bottom))
        if ax.figure.get_layout_engine() and len(ax.figure.axes) == 1:  # the layout will give it the whole figure
            self.scale = 0.96 * min(np.array(ax.figure.bbox.size) * 72 / ax.figure.dpi / (right - left, top - bottom))
        for state in range(self.size):
            self._state(state)
        for i, j, prob in zip(*self.edges, strict=True):
            self._arrow(i, j, prob)
        if self.roomy:
            self._weights()
        self.text(complex(0, self.foot), "\n".join(self.note), _SMALL, color=GREY, va="top")
        return ax

    def text(self, place: complex, text: str, size: float, **style: Any) -> Any:
        style = {"ha": "center", "va": "center", "color": INK, "zorder": 4, "in_layout": False, **style}
        return self.ax.text(place.real, place.imag, text, fontsize=size * self.scale, **style, **LITERAL)

    def _state(self, i: int) -> None:
        centre, (card, _) = self.centres[i], self._card(i)
        self.ax.add_artist(Circle(xy(centre), self.radius, color=colour(i), zorder=3, gid=f"state-{i}"))
        if not self.roomy:
            way = self.outward[i] * (1 if self.outward[i].real > 0 else -1)  # never upside down
            start = centre + self.outward[i] * (self.radius + 1.9 * self.loop + 4)
            side = "left" if self.outward[i].real > 0 else "right"
            self.text(
                start, "\n".join(self.cards[i]), _SMALL, ha=side, rotation=np.angle(way, True), rotation_mode="anchor"
            )
            self.text(centre, "".join(self.names[i]), _SMALL, color=ink_on(colour(i)), weight="bold")
            return
        ink, notes = ink_on(colour(i)), ends(self.model, i)
        above, below = extent(self.names[i], _NAME)[1], extent(notes, _SMALL - 1)[1]
        self.text(centre + 0.5j * below, "\n".join(self.names[i]), _NAME, color=ink, weight="bold")
        self.text(centre - 0.5j * above, "\n".join(notes), _SMALL - 1, color=ink)
        if self.cards[i]:
            box = {"boxstyle": "round,pad=0.45", "fc": tint(i, 0.14), "ec": colour(i), "lw": 0.8 * self.scale}
            self.text(card, "\n".join(self.cards[i]), _SMALL, bbox=box, multialignment="left")
            link = np.array([centre, card])
            self.ax.plot(link.real, link.imag, ":", color=colour(i), lw=self.scale, zorder=0.5)

    def _arrow(self, i: int, j: int, prob: float) -> None:
        width = line_width(prob)
        if not self.roomy:  # with no numbers on them, the moves are weighed against the likeliest
            sources, targets, probs = self.edges
            width = width / 2 if i == j else 0.3 + 2.2 * prob / probs[sources != targets].max()
        style: dict[str, Any] = {"arrowstyle": "-|>", "color": colour(i), "lw": width * self.scale, "zorder": 2}
        head = 11 if self.roomy else 5 if i == j else 9
        curve = self.route(i, j, np.linspace(0, 1, 400))
        curve = curve[(np.abs(curve[:, None] - self.centres[[i, j]]) > self.radius + 0.5).all(axis=1)]
        neck = np.count_nonzero(np.abs(np.diff(curve))[::-1].cumsum() > 0.6 * head)
        curve = np.append(curve[np.linspace(0, neck, 24).astype(int)], curve[-1])  # a straight end, for the head
        if i == j:
            self.ax.fill(curve.real, curve.imag, color="white", lw=0, zorder=1)
        path = Path(np.column_stack([curve.real, curve.imag]))
        self.ax.add_artist(FancyArrowPatch(path=path, mutation_scale=head * self.scale, in_layout=False, **style))

    def _weights(self) -> None:
        """Each arrow's probability, where it is furthest from the other arrows, numbers and states."""
        edges = list(zip(*self.edges, strict=True))
        moves = [edge for edge in edges if edge[0] != edge[1]]
        for i, _, prob in (edge for edge in edges if edge[0] == edge[1]):
            text = probability(prob, 2)
            place = self.centres[i] + self.outward[i] * (self.radius + self.loop)
            self.text(place, text, min(_SMALL, 38 / len(text)))
        shares, taken = np.linspace(0, 1, 41), list[complex]()
        curves = [self.route(i, j, shares) for i, j, _ in moves]
        for n in np.argsort([-prob for _, _, prob in moves])[:_LABELLED]:
            others = np.concatenate([self.centres, *curves[:n], *curves[n + 1 :]])
            room = np.abs(curves[n][:, None] - others).min(axis=1).clip(max=10)
            room += 3 * (np.abs(curves[n][:, None] - self.centres).min(axis=1) - self.radius).clip(max=20)
            room += 2 * np.abs(curves[n][:, None] - np.array(taken)).min(axis=1, initial=28)
            taken.append(place := curves[n][np.argmax(room - np.abs(shares - 0.5))])
            box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour(moves[n][0]), "lw": 0.5 * self.scale}
            self.text(place, probability(moves[n][2], 2), _SMALL, bbox=box)
