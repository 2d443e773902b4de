"""Where a command's result goes: to a file, to a pipe, or as a table for people to a terminal."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hmmlab.cli.messages import say
from hmmlab.errors import InputError

if TYPE_CHECKING:
    from hmmlab.cluster import Spread
    from hmmlab.io.results import Rows

_SHOWN = 200  # rows of a table in a terminal


def check_writable(path: Path | None, inputs: Iterable[str | Path] = (), *, piped: bool = True) -> None:
    """Refuse, before the work, a file that cannot be written or that is one of the inputs; and "-", unless `piped`."""
    if path is None or (str(path) == "-" and piped):
        return
    if str(path) == "-":
        raise InputError("this cannot go to standard output: name a file")
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InputError(f"{path}: {'that is a folder' if path.is_dir() else 'there is no such folder'}")
    if any(path.samefile(other) if path.is_file() and Path(other).exists() else path == other for other in inputs):
        raise InputError(f"{path} is also read or written by this command, and would be lost; choose another name")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: there is no permission to write it")


class Destination:
    """Where a table goes, by --output, --to and --json."""

    def __init__(
        self, path: Path | None, to: str | None, json: bool, inputs: Iterable[str | Path], *, segments: bool = False
    ) -> None:
        """BED is refused, unless the result can be `segments`."""
        from hmmlab.io.writing import TYPED, format_of

        check_writable(path, inputs)
        self.path = None if str(path) == "-" else path
        self.format = format_of(self.path or "-", to or ("json" if json and not self.path else None))
        if self.format == "bed" and not segments:
            raise InputError("this result is not segments, so it cannot be written as BED")
        self.typed = self.format in TYPED
        self.terminal = not self.path and sys.stdout.isatty()
        self._for_people = self.terminal and not to and not json
        if self.terminal and self.format == "parquet":
            raise InputError("Parquet is not for a terminal: name a file with -o")

    def send(self, rows: "Rows") -> None:
        from hmmlab.io.formats import pieces
        from hmmlab.io.writing import write_rows

        if self._for_people:
            print(_laid_out(rows))
        elif self.terminal:
            for piece in pieces(rows, self.format):
                sys.stdout.write(tamed(piece.decode()))
        else:
            write_rows(rows, self.path or "-", self.format)
        if self.path:
            say(f"wrote {self.path}: {rows.length:,} row{'s' * (rows.length != 1)}")

    def scatter(self, data: "Spread", rows_of: Callable[[Any], "Rows"]) -> None:
        """Have the workers of a cluster write a file for each partition."""
        from hmmlab.io.writing import write_rows

        if not self.path:
            raise InputError("with --scheduler the workers write the result, so name a file with -o")
        format = self.format
        files = data.write(lambda part, file: write_rows(rows_of(part), file, format), self.path)
        say(f"wrote {files[0]}" + f" to {files[-1].name}" * (len(files) > 1))


def send_text(text: str, path: Path | None) -> None:
    """To a file or else to standard output, as UTF-8 whatever the locale."""
    from hmmlab.io.compression import writing

    name = str(path or "-")
    with writing(name) as stream:
        stream.write((tamed(text) if name == "-" and sys.stdout.isatty() else text).encode(errors="backslashreplace"))
    if name != "-":
        say(f"wrote {name}")


def tamed(text: str) -> str:
    """Lines in which nothing can command a terminal. The escapes are those of JSON."""
    return text.translate({code: f"\\u{code:04x}" for code in [*range(9), *range(11, 32), *range(127, 160)]})


def _laid_out(rows: "Rows") -> str:
    from hmmlab.display.blocks import Table, as_text, with_gap
    from hmmlab.display.words import label, number, some

    shown = some(rows.length, _SHOWN if rows.length <= _SHOWN else 40)
    cut = next((i for i, row in enumerate(shown) if i != row), len(shown))
    top = rows.between(0, cut)
    cells = [*top.rows(), *rows.between(rows.length - len(shown) + cut, rows.length).rows()]

    def spelt(cell: Any) -> str:
        if isinstance(cell, float):
            return number(cell, 4 if abs(cell) <= 1 else 10)
        return "" if cell is None else label(cell, 80)

    table = Table("", list(map(label, top.columns)), with_gap([list(map(spelt, row)) for row in cells], shown))
    rest = [f"{len(shown)} of {rows.length:,} rows; write them all with -o FILE, or through a pipe."]
    return as_text([table, *rest * (len(shown) < rows.length)])


def print_json(fields: dict[str, Any]) -> None:
    """Strict JSON: an infinite number, such as an impossible sequence's log-likelihood, is null."""

    def finite(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(finite, value))
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(finite(fields)))
