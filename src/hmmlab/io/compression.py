"""What a file's name says: its format, and whether it is compressed."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import PurePath
from typing import BinaryIO, Literal

from hmmlab.files import PathLike, replacing

COMPRESSED: dict[str, Literal["gz", "bz2", "xz", "zst"]] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}


def ending_of(path: PathLike) -> str:
    """That of the format, in small letters: ".csv" for "Days.CSV.gz"."""
    suffixes = PurePath(os.fspath(path).lower()).suffixes
    return next((suffix for suffix in reversed(suffixes) if suffix not in (*COMPRESSED, ".bgz")), "")


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that is compressed as its name says, and is written whole or not at all. "-" is standard output."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif compression := COMPRESSED.get(PurePath(path).suffix.lower()):
        from xopen import xopen

        with replacing(path) as raw, xopen(raw, "wb", format=compression, threads=0) as stream:
            yield stream
    else:
        with replacing(path) as raw:
            yield raw
