"""From a path to its bytes, and from bytes to text."""

import codecs
import io
import os
import sys
import unicodedata

from hmmlab.arrays import memory
from hmmlab.errors import InputError, TooLargeError
from hmmlab.files import PathLike
from hmmlab.io.sources import remark

ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]
"""Those that are recognised. Among all that exist, a few accented letters are too little to choose by."""

_BLOCK = 2**24


def name_of(path: PathLike) -> str:
    """The file, for a message."""
    return "standard input" if path == "-" else os.fspath(path)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A file's text, with "\\n" for every line end. It may be compressed, and "-" is standard input."""
    return decode(read_bytes(path), name_of(path), encoding)


def read_bytes(path: PathLike) -> bytes:
    """A file's content, decompressed."""
    from xopen import xopen

    content = io.BytesIO()
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as raw:
        limit(size := os.fstat(raw.fileno()).st_size, name_of(path))
        try:
            with xopen(raw, "rb", threads=0) as stream:
                if stream is raw and size:
                    return raw.read()
                while content.write(stream.read(_BLOCK)):
                    limit(content.tell(), name_of(path))
        except EOFError:
            raise InputError(f"{name_of(path)}: the compressed file is cut short") from None
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has an error of its own
            raise InputError(f"{name_of(path)}: the file is damaged: {error}") from None
    return content.getvalue()


def limit(size: float, name: str) -> None:
    """Refuse content past an eighth of the memory: parsing it, and the answers, need the rest."""
    if size > memory() / 8:
        raise TooLargeError(f"{name}: it holds more than {memory() / 8e9:,.1f} GB, an eighth of the memory; split it")


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """The text, with "\\n" for every line end. Its encoding is recognised, unless it is given."""
    from charset_normalizer import from_bytes

    # No threshold: data is not prose, and may look as messy as it likes.
    matches = (
        from_bytes(content, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False) if not encoding else ()
    )
    best = min(matches, key=lambda match: match.encoding.startswith("cp"), default=None)
    try:
        text = content.decode(encoding).removeprefix(codecs.BOM_UTF8.decode()) if encoding else str(best or "\0")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name}: {error}") from None
    if text.count("\0", 0, 4096) * 5 > min(len(text), 4096):
        raise InputError(f"{name}: not text in UTF-8, UTF-16 or a Windows code page; if it is text, give encoding=")
    if best and best.encoding.startswith("cp"):
        remark(f"{name} is not UTF-8, and was read as {best.encoding}; if its letters come out wrong, give encoding=")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def as_utf8(content: bytes, name: str, encoding: str | None = None) -> bytes:
    """The text as parsers take it: UTF-8, with "\\n" for every line end and one spelling of each accented letter."""
    if not encoding and content.isascii() and b"\r" not in content and b"\0" not in content:  # it is that already
        return content
    return unicodedata.normalize("NFC", decode(content, name, encoding)).encode()
