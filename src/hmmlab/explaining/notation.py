"""Arithmetic written out from logarithms: as plain numbers, or as the logarithms themselves."""

import math
from collections.abc import Sequence

from hmmlab.display.words import number


class Plain:
    prefix = ""

    def __init__(self, digits: int) -> None:
        self.digits = digits

    def value(self, log: float) -> str:
        return number(math.exp(log), self.digits)

    def product(self, *logs: float, first: str = "") -> str:
        """`first` is a factor that is already written out."""
        return " x ".join([first] * bool(first) + [self.value(log) for log in logs])

    def quotient(self, above: str, log: float) -> str:
        return f"{above} / {self.value(log)}"

    def sum(self, terms: Sequence[str], *, factor: bool = False) -> str:
        text = " + ".join(terms) or "0"
        return f"({text})" if factor else text

    def best(self, terms: Sequence[str]) -> str:
        return f"max({', '.join(terms) or self.value(-math.inf)})"


class Logarithms(Plain):
    prefix = "log "

    def value(self, log: float) -> str:
        return f"{round(log, self.digits - 2) + 0.0:.15g}"  # decimals, as it is their differences that matter

    def product(self, *logs: float, first: str = "") -> str:
        return super().product(*logs, first=first).replace(" x -", " - ").replace(" x ", " + ")

    def quotient(self, above: str, log: float) -> str:
        return f"exp({self.product(-log, first=above)})"

    def sum(self, terms: Sequence[str], *, factor: bool = False) -> str:
        return f"log({' + '.join(f'exp({term})' for term in terms) or '0'})"
