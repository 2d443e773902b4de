"""How models and results print, in a terminal and in a notebook."""


class Displayed:
    """A base for objects that print as labelled tables."""

    __slots__ = ()
