"""From a path to its bytes, and from bytes to text."""

import io
import os
import sys

from hmmlab.arrays import memory
from hmmlab.errors import InputError, TooLargeError
from hmmlab.files import PathLike

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251"]
"""Those that are recognised. Among all that exist, a few accented letters are too little to choose by."""

_BLOCK = 2**24


def name_of(path: PathLike) -> str:
    """The file, for a message."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A file's text, with "\\n" for every line end. It may be compressed, and "-" is standard input."""
    return decode(read_bytes(path), name_of(path), encoding)


def read_bytes(path: PathLike) -> bytes:
    """A file's content, decompressed. It is refused past a quarter of the memory, as parsing it needs the rest."""
    from xopen import xopen

    content = io.BytesIO()
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
        try:
            with xopen(raw, "rb", threads=0) as stream:
                while content.tell() <= memory() / 4 and content.write(stream.read(_BLOCK)):
                    pass
        except EOFError:
            raise InputError(f"{name_of(path)}: the compressed file is cut short") from None
        except Exception as error:  # each decompressor has an error of its own
            raise InputError(f"{name_of(path)}: the file is damaged: {error}") from None
    if content.tell() > memory() / 4:
        raise TooLargeError(
            f"{name_of(path)}: it holds more than {memory() / 4e9:,.1f} GB, a quarter of the memory; split it"
        )
    return content.getvalue()


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """The text, with "\\n" for every line end. Its encoding is recognised, unless it is given."""
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=[encoding] if encoding else ENCODINGS, preemptive_behaviour=False).best()
    if best is None:
        raise InputError(f"{name}: not text in {encoding or 'UTF-8, UTF-16 or a Windows code page'}")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(str(best), final=True)
