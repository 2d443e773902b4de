"""The errors that hmmlab raises about its input. All are ValueErrors."""


class InputError(ValueError):
    """A model, some data or an option that cannot be used as given."""


class StepError(InputError):
    """A bad observation, at `position` among the steps of all sequences laid end to end."""

    def __init__(self, cause: str, position: int, advice: str = "") -> None:
        super().__init__(cause, position, advice)
        self.cause, self.position, self.advice = cause, position, advice
        self.place = f"position {position}"
        """A caller that knows better (a sequence's name, a file's line) rewrites this."""

    def in_column(self, name: str) -> "StepError":
        return StepError(f"in column {name!r}, {self.cause}", self.position, self.advice)

    def __str__(self) -> str:
        return f"{self.cause} at {self.place}" + (f"; {self.advice}" if self.advice else "")


class ImpossibleError(InputError):
    """A sequence to which the model gives probability zero."""


class FitWarning(UserWarning):
    """A fit that should not be taken at face value."""


class TooLargeError(InputError, MemoryError):
    """A request whose result cannot fit in memory."""
