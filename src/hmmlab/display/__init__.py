"""How models and results print: in a terminal, in a notebook, and as Markdown and LaTeX."""

from abc import ABC, abstractmethod

from hmmlab.display.blocks import Block, as_html, as_latex, as_markdown, as_text
from hmmlab.display.words import label

__all__ = ["Displayed", "label"]


class Displayed(ABC):
    """A base for objects that print as labelled tables, abridged where those would be huge."""

    __slots__ = ()

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """What to show."""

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
