"""FASTA and FASTQ: a sequence for each record, of bases or of amino acids."""

import io
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import dnaio
import numpy as np

from hmmlab.arrays import Ints
from hmmlab.columns import Labels
from hmmlab.errors import InputError
from hmmlab.io.data import Data
from hmmlab.io.sources import Source, remark
from hmmlab.quoting import quote

GAP = 100
"""So many unknown letters in a row are a gap, which segments leave out. Assemblies mark one of unknown size so."""

_LETTERS = {"dna": "ACGTU", "protein": "ACDEFGHIKLMNPQRSTVWYUO*"}
_UNKNOWN = {"dna": "NRYSWKMBDHVX-.?", "protein": "XBZJ-.?"}  # codes for several letters, and an alignment's gaps
_BLOCK = 2**22


def read_records(files: Iterable[tuple[str, bytes, str]], known: Sequence[Any], alphabet: str | None) -> Data:
    """The records of files given by name, UTF-8 content and format. `known` are a model's symbols."""
    names: list[str] = []
    lengths: list[int] = []
    sources, parts, contents = [], [], []
    for name, content, format in files:
        own, letters = _records(name, content, format)
        sources.append(Source(name, range(1, len(own) + 1), "record"))
        names += own
        lengths += map(len, letters)
        parts.append("".join(letters).encode())
        contents.append((name, content, format))
    raw = Labels(np.frombuffer(b"".join(parts), np.uint8), [chr(code) for code in range(256)])
    counts = {letter: count for letter, count in zip(raw.names, raw.counts().tolist(), strict=True) if count}
    for name, content, format in contents if counts.keys() - set(string.ascii_letters + "*-.?") else ():
        _refuse(name, content, format, r"[^A-Za-z*.?\s-]", "is not a letter of a sequence")
    alphabet = alphabet or _alphabet(counts, known)
    meanings = _meanings(alphabet, known)
    if strangers := "".join(counts.keys() - meanings.keys()):
        for name, content, format in contents:
            cause = 'is not a base; if this is a protein, give alphabet="protein"'
            _refuse(name, content, format, f"[{re.escape(strangers)}]", cause)
    if contents[0][2] == "fasta" and len(set(names)) < len(names):  # the two reads of a pair share their name
        repeated = Counter(names).most_common(1)[0][0]
        remark(f"{sources[0].name}: several records are named {quote(repeated)}; each is a sequence of its own")
    labels = Labels(raw.codes, [meanings.get(letter) for letter in raw.names])
    data = Data.from_lengths(labels, np.array(lengths, np.int64), names=names)
    unknown = sum(count for letter, count in counts.items() if meanings[letter] is None)
    gaps = _gaps(labels, data.offsets) if unknown >= GAP else None
    return data.traced(sources, row_starts=data.offsets[:-1], gaps=gaps)


def _records(name: str, content: bytes, format: str) -> tuple[list[str], list[str]]:
    """Each record's first word, and its letters."""
    # dnaio takes only ASCII, so other letters go through it as escapes.
    escaped = content if content.isascii() else content.decode().encode("ascii", "backslashreplace")
    plain = escaped is content
    if format == "fastq":  # whose reader takes no stray spaces or empty lines
        escaped = (re.sub(rb"(?<! ) +\n", b"\n", escaped) if b" \n" in escaped else escaped).strip()
        escaped += b"\n" * (bool(escaped) + escaped.endswith(b"\n\n+"))
    reader = dnaio.FastaReader if format == "fasta" else dnaio.FastqReader
    names, letters = list[str](), list[str]()
    try:
        with reader(io.BytesIO(escaped)) as stream:
            for record in stream:
                names.append((record.name.split(None, 1) or [str(len(names) + 1)])[0])
                letters.append(record.sequence.replace(" ", ""))
    except dnaio.FileFormatError as error:
        line = "" if error.line is None else f", line {error.line + 1}"
        raise InputError(f"{name}{line}: not plain {format.upper()}: {error.message.splitlines()[0]}") from None
    if not names:
        raise InputError(f"{name}: the file is empty")
    if not plain:
        names = [re.sub(r"\\(?:x|u|U000)([0-9a-f]{2,5})", _unescaped, name) for name in names]
    return names, letters


def _unescaped(match: re.Match[str]) -> str:
    size = {"x": 2, "u": 4, "U": 5}[match[0][1]]
    return chr(int(match[1][:size], 16)) + match[1][size:]


def _refuse(name: str, content: bytes, format: str, pattern: str, cause: str) -> None:
    """Raise about the first letter of a sequence that matches, if there is one."""
    search = re.compile(pattern).search
    for number, raw in enumerate(io.BytesIO(content), 1):
        line = raw.decode().strip()
        if (not line.startswith((">", "#")) if format == "fasta" else number % 4 == 2) and (match := search(line)):
            comment = "; plain FASTA has no comments" * line.startswith((";", "!"))
            raise InputError(f"{name}, line {number}: {quote(match[0])} {cause}{comment}")


def _alphabet(counts: dict[str, int], known: Sequence[Any]) -> str:
    """That of the model, or else DNA if nearly all letters are bases."""
    if known:
        return (
            "dna" if {str(symbol).upper() for symbol in known} <= set(_LETTERS["dna"] + _UNKNOWN["dna"]) else "protein"
        )
    letters = {letter: count for letter, count in counts.items() if letter.isalpha()}
    bases = sum(count for letter, count in letters.items() if letter.upper() in "ACGTUNX")
    only_bases = all(letter.upper() in _LETTERS["dna"] + _UNKNOWN["dna"] for letter in letters)
    return "dna" if bases >= (0.5 if only_bases else 0.9) * sum(letters.values()) else "protein"


def _meanings(alphabet: str, known: Sequence[Any]) -> dict[str, Any]:
    """Each letter's symbol, or None. Case is folded and U stands for T, unless a model tells them apart."""
    meanings: dict[str, Any] = dict.fromkeys(_UNKNOWN[alphabet]) | {letter: letter for letter in _LETTERS[alphabet]}
    own = {symbol.upper(): symbol for symbol in known if isinstance(symbol, str) and len(symbol) == 1}
    if alphabet == "dna" and len(either := [own[letter] for letter in "TU" if letter in own]) == 1:
        meanings |= dict.fromkeys("TU", either[0])
    meanings |= own
    meanings |= {letter.lower(): symbol for letter, symbol in meanings.items()}
    return meanings | {symbol: symbol for symbol in known if isinstance(symbol, str)}


def _gaps(labels: Labels, offsets: Ints) -> Ints:
    """The long runs of missing steps, within one sequence each."""
    table, missing = np.array([name is None for name in labels.names]), np.zeros(len(labels) + 2, np.bool_)
    for first in range(0, len(labels), _BLOCK):
        table.take(labels.codes[first : first + _BLOCK], out=missing[1:-1][first : first + _BLOCK], mode="clip")
    edges = np.union1d(np.flatnonzero(missing[1:] != missing[:-1]), offsets)
    runs = np.column_stack([edges[:-1], edges[1:]])
    return runs[missing[edges[:-1] + 1] & (np.diff(edges) >= GAP)]
