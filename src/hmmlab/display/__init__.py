"""How models and results print: in a terminal, in a notebook, and as Markdown and LaTeX."""

from hmmlab.display import summaries
from hmmlab.display.blocks import Block, as_html, as_latex, as_markdown, as_text
from hmmlab.display.words import label

__all__ = ["Displayed", "label"]


class Displayed:
    """A base for objects that print as labelled tables, abridged where those would be huge."""

    __slots__ = ()

    def _blocks(self) -> list[Block]:
        """What to show. This serves a selection, a fit and a model; other classes override it."""
        if hasattr(self, "fits"):
            return summaries.selection_blocks(self)
        return summaries.fit_blocks(self) if hasattr(self, "history") else summaries.model_blocks(self)

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def to_html(self) -> str:
        """The tables as a fragment of HTML."""
        return as_html(self._blocks())

    def to_markdown(self) -> str:
        """The tables as Markdown."""
        return as_markdown(self._blocks())

    def to_latex(self) -> str:
        """The tables as a fragment of LaTeX, which needs no package."""
        return as_latex(self._blocks())

    def _repr_html_(self) -> str:
        return self.to_html()
