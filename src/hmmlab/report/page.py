"""What goes on the page, and in which order."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.axes import Axes

from hmmlab import __version__, plot
from hmmlab.display import summaries
from hmmlab.display.blocks import Block, as_html
from hmmlab.display.words import counted, label
from hmmlab.files import PathLike
from hmmlab.io.compression import writing
from hmmlab.learning.result import Fit
from hmmlab.learning.selection import Selection
from hmmlab.model import HMM
from hmmlab.plot import grids, timeline
from hmmlab.plot.chain import Ring
from hmmlab.plot.decoded import Decoded
from hmmlab.plot.graph import model_of
from hmmlab.report import agreement
from hmmlab.report.figures import svg
from hmmlab.report.players import TRELLIS_STATES, chain_player, trellis_player
from hmmlab.report.states import long_run, state_tables

_FEW_STATES = 8
_SMALL = 4.2, 2.7  # inches, which suit a phone and half a page


def write_report(path: PathLike, model: HMM | Fit | Selection, x: Any = None, **options: Any) -> None:
    """Write `report_html` to a file, which is either whole or untouched."""
    page = report_html(model, x, **options)
    with writing(path) as stream:
        stream.write(page.encode())


def report_html(
    model: HMM | Fit | Selection,
    x: Any = None,
    *,
    times: Any = None,
    weights: Any = None,
    title: str | None = None,
    unknown: str = "error",
) -> str:
    """A page that needs no other file and no network.

    Args:
        model: A model; or a fit or a selection, of which the page also shows the search.
        x: One sequence, or many, to decode and to compare with the model.
        times: Each step's number or date, as for `hl.plot.posterior`.
        weights: How many times each sequence counts, as in `fit`.
    """
    selection = model if isinstance(model, Selection) else None
    fit = selection.best if selection else model if isinstance(model, Fit) else None
    model = model_of(fit or model)
    decoded = None if x is None else Decoded(model, x, times=times, weights=weights, unknown=unknown)
    ring, stationary = Ring(model), long_run(model)
    diagram = svg(ring.draw, ring.inches, "diagram", "The states, their emissions and their transitions")
    return _template().render(
        title=label(title or "Hidden Markov model", 200),
        version=__version__,
        headline=summaries.headline(model),
        diagram=diagram,
        matrices=_matrices(model),
        parameters=_html(summaries.parameter_blocks(model)),
        states=_html(state_tables(model, decoded, stationary)),
        data=decoded and _data(decoded, unknown),
        search=fit and _search(fit, selection),
        trellis=trellis_player(model, decoded, unknown),
        trellis_states=TRELLIS_STATES,
        chain=chain_player(model, stationary),
    )


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("hmmlab.report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html")


def _html(blocks: Iterable[Block]) -> Markup:
    return Markup(as_html(blocks))


def _matrices(model: HMM) -> Markup | None:
    """In place of tables that are too large to take in."""
    if model.n_states <= _FEW_STATES:
        return None
    return svg(functools.partial(plot.matrices, model), grids.inches(model, 7.5), "matrices", "The parameters, shaded")


def _data(decoded: Decoded, unknown: str) -> dict[str, Any]:
    drawn, profile, model = decoded, None, decoded.model
    if decoded.profile is not None:  # end to end, many short sequences would be a blur
        drawn = Decoded(model, decoded.sequences.take(decoded.sequences.lengths.nonzero()[0][:10]), unknown=unknown)
        stacked = functools.partial(timeline.draw_profile, model, decoded.profile)
        profile = svg(stacked, (5, 3.2), "profile", "Each state's share of the sequences at each step")
    draw: Callable[[Axes], object] = functools.partial(timeline.draw, drawn)
    about, height = "The data over its decoded states, and each state's probability", timeline.height(decoded)
    return {
        "summary": f"{counted(len(decoded.sequences), 'sequence')}, {counted(decoded.steps, 'step')}",
        "weighted": decoded.weighted,
        "log_likelihood": f"{decoded.log_likelihood:.4f}",
        "wide": svg(draw, (9, height), "wide", about),
        "narrow": svg(draw, (4, height + 0.04 * min(model.n_states, 40)), "narrow", about),
        "profile": profile,
        "columns": len(decoded.series),
        "comparisons": [
            {
                "title": found.title * bool(len(decoded.series) > 1 or decoded.model.columns),
                "picture": svg(
                    functools.partial(agreement.draw, found), _SMALL, f"fit{n}", "Observed and expected counts"
                ),
                "ranges": found.edges is not None,
                "gap": f"{found.gap:.1%}",
                "pairs": _html([found.pairs] if found.pairs else []),
            }
            for n, found in enumerate(agreement.comparisons(decoded))
        ],
    }


def _search(fit: Fit, selection: Selection | None) -> dict[str, Any]:
    pictures = [svg(functools.partial(plot.convergence, fit), _SMALL, "starts", "Each start's log-likelihood")]
    blocks = summaries.score_blocks(fit)[:1]
    if selection:
        pictures.append(
            svg(functools.partial(plot.selection, selection), _SMALL, "choice", "Each number of states' score")
        )
        blocks.append(summaries.selection_table(selection))
    return {"pictures": pictures, "tables": _html(blocks), "warnings": [label(note, 1000) for note in fit.warnings]}
