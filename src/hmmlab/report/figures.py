"""Matplotlib's figures as SVG that can stand inside a page."""

import io
import warnings
from collections.abc import Callable
from xml.etree import ElementTree

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PIXELS = 96  # in an inch of a page


def svg(draw: Callable[[Axes], object], inches: tuple[float, float], name: str, description: str) -> Markup:
    """The picture that `draw` makes. Its text stays text, and its ids begin with `name`, which must be unique."""
    stream = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hmmlab", "font.size": 9})
        # The browser draws the letters, so Matplotlib need not have them.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(inches, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(stream, format="svg", dpi=200)
    root = ElementTree.fromstring(stream.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # HTML knows these names without their namespaces
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        for key, value in element.items():
            if key in ("id", "href", "clip-path"):
                element.set(key, f"{name}-{value}" if key == "id" else value.replace("#", f"#{name}-"))
    root.remove(next(root.iter("metadata")))
    width = round(inches[0] * _PIXELS)
    style = f"width:{width * 1.1:.0f}px;max-width:100%;min-width:{width * 0.62:.0f}px"
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description, "style": style}
    return Markup(ElementTree.tostring(root, "unicode"))
