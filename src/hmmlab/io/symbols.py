"""Cells as observations. Any text can be a symbol, so what looks like a mistake gets a remark."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hmmlab.arrays import Ints
from hmmlab.columns import Column, Labels
from hmmlab.emissions import Categorical, Family
from hmmlab.errors import InputError
from hmmlab.io.numbers import MISSING, NotNumberError, Place, converted, numbers
from hmmlab.io.sources import remark
from hmmlab.quoting import listing, quote

_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d{1,2})?")  # 007 is a code
_NUMBER_LIKE = re.compile(r"(?!0\d|\d{16})[-+\N{MINUS SIGN}]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?\d+(\.0+)?")
_MANY = 20  # distinct numbers
_BLANKS = {"-", "--", "?", ".", "..", "None", "na", "missing"}
_FEW = 3  # more stray symbols than this are a vocabulary's long tail


class Kind(NamedTuple):
    """What a column should hold. If neither flag is set, numbers if it can."""

    numeric: bool = False
    symbolic: bool = False
    known: Sequence[Any] = ()  # a model's symbols

    @classmethod
    def of(cls, family: Any) -> "Kind":
        """For a family, its class or its name."""
        if isinstance(family, Categorical):
            return cls(symbolic=True, known=family.symbols)
        if family in ("categorical", Categorical):
            return cls(symbolic=True)
        return cls(numeric=isinstance(family, str | Family | type))


def observations(
    cells: pl.Series, kind: Kind, place: Place, decimal: str | None, missing: Sequence[str] | None
) -> Column:
    """An array of numbers, with NaN where they are missing, or `Labels`."""
    if kind.numeric:
        return numbers(cells, place, decimal, missing).to_numpy()
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(f"{place(0)}: the column holds {cells.dtype}, not symbols or numbers")
    markers = MISSING if missing is None else missing
    seen = set() if kind.symbolic else set(cells.head(1000).cast(pl.String)).difference(markers, ["", None])
    numeric = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in seen)
    if numeric > max(_MANY, len(seen) / 2):  # measurements, in which anything else is a slip
        return numbers(cells, place, decimal, missing).to_numpy()
    if numeric == len(seen) and not kind.symbolic:
        with contextlib.suppress(NotNumberError):
            return numbers(cells, place, decimal, markers).to_numpy()
    return symbols(distinct(cells), kind, place, missing)


def distinct(cells: pl.Series) -> Labels:
    """The cells as codes and text."""
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    if len(names := text.unique()) == len(text):  # as the ids of many short sequences are
        return Labels(np.arange(len(text), dtype=np.int32), [*text.to_list(), None])
    names = names.drop_nulls().sort()
    codes = converted(text, pl.Enum(names)).to_physical()
    if text.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(len(names))
    array = codes.to_numpy()
    return Labels(array if array.dtype == np.uint8 else array.astype(np.int32), [*names.to_list(), None])


def spellings(known: Sequence[Any], missing: Sequence[str] | None) -> dict[Any, Any]:
    """What text, or the number that it spells, stands for: one of a model's symbols, or None for missing."""
    meanings: dict[Any, Any] = dict.fromkeys([None, "", *(MISSING if missing is None else ())])
    for symbol in known:
        if isinstance(symbol, bool):
            meanings |= dict.fromkeys([str(symbol), str(symbol).lower(), str(symbol).upper()], symbol)
        elif isinstance(symbol, str):
            meanings[as_number(symbol)] = meanings[f"'{symbol}"] = symbol  # as `write` guards a formula
    meanings |= {unicodedata.normalize("NFC", s): s for s in known if isinstance(s, str)}
    meanings |= {s: s for s in known if not isinstance(s, str)} | dict.fromkeys(missing or ())
    return meanings


def symbols(text: Labels, kind: Kind, place: Place, missing: Sequence[str] | None, *, letters: bool = False) -> Labels:
    """Text as symbols: a model's own where it spells one, numbers as numbers, and None for what is missing."""
    meanings = spellings(kind.known, missing)
    counts = text.counts()
    used = [name for name, count in zip(text.names, counts.tolist(), strict=True) if count and name not in meanings]
    # Among words, 1.10 and 2E4 are codes.
    numeric = all(map(_PLAIN_NUMBER.fullmatch, used))
    for name in used:
        value = as_number(name) if numeric or kind.known or _WHOLE.fullmatch(name) else name
        meanings[name] = meanings.get(value, value)
    labels = Labels(text.codes, [meanings.get(name) for name in text.names])
    _check_split(labels, counts, kind.known, place)
    _remark(labels, counts, kind.known, place, letters)
    return labels


def _check_split(labels: Labels, counts: Ints, known: Sequence[Any], place: Place) -> None:
    """Refuse words that are mostly runs of a model's one-letter symbols, such as HHT."""
    letters = set(map(str, known))
    if not letters or max(map(len, letters)) > 1:
        return
    runs = np.array([name is not None and len(str(name)) > 1 and set(str(name)) <= letters for name in labels.names])
    if 2 * counts[runs].sum() > len(labels):
        row = int(runs[labels.codes].argmax())
        word = quote(labels.names[labels.codes[row]])
        raise InputError(f"{place(row)}: {word} is not one of the model's symbols; if each letter is, give chars=True")


def as_number(text: str) -> Any:
    """The number that the text plainly spells, or else the text."""
    if not _PLAIN_NUMBER.fullmatch(text) or re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        return text
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def lookalikes(names: Sequence[Any]) -> list[tuple[str, str]]:
    """Pairs of names that differ only in case, width, spaces or a closing mark."""
    firsts: dict[str, str] = {}
    pairs = []
    for name in names:
        if isinstance(name, str):
            plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name).casefold()))
            first = firsts.setdefault(" ".join(plain.strip(".,;\"'").split()) or name, name)
            if first != name:
                pairs.append((first, name))
    return pairs


def _remark(labels: Labels, counts: Ints, known: Sequence[Any], place: Place, letters: bool) -> None:
    totals: dict[Any, int] = {}
    for name, count in zip(labels.names, counts.tolist(), strict=True):
        if count and name is not None:
            totals[name] = totals.get(name, 0) + count

    def first(symbol: Any) -> str:
        return place(int(np.array([name == symbol for name in labels.names])[labels.codes].argmax()))

    familiar = set(known)
    strangers = sorted((name for name in totals if name not in familiar), key=lambda name: -totals[name])
    if not strangers:
        return
    if pairs := [pair for pair in lookalikes([*known, *strangers]) if pair[1] not in familiar]:
        usual, odd = pairs[0]
        more = f", as are {len(pairs) - 1:,} more such pairs" * (len(pairs) > 1)
        remark(f"{first(odd)}: {quote(odd)} and {quote(usual)} look alike, but are different symbols{more}")
    if known or letters:  # a model will name the strangers, and any letter may be rare
        return
    mentioned = {odd for _, odd in pairs[:_FEW]}
    words = [name for name in strangers if isinstance(name, str) and name not in mentioned]
    numbered = sum(count for name, count in totals.items() if not isinstance(name, str))
    if blanks := [name for name in words if name in _BLANKS and 2 * totals[name] < len(labels) and len(totals) < 100]:
        remark(f"{first(blanks[0])}: {quote(blanks[0])} was read as a symbol; if it is no value, list it in missing=")
    rare = [name for name in words if (totals[name] == 1 and len(name) > 1) or numbered > 0.9 * len(labels)]
    if (rare := [name for name in rare if name not in blanks]) and len(rare) <= min(_FEW, len(totals) / 2):
        remark(
            f"{first(rare[0])}: {listing(rare)} {'is' if len(rare) == 1 else 'are'} unlike the other symbols, or seen "
            "only once; if that is a header, a total or a slip, take it out"
        )
