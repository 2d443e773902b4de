"""What a command says on standard error, and how it ends when something goes wrong."""

import contextlib
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator

from hmmlab.errors import InputError

FAILED, INTERRUPTED = 1, 130

# The library's advice is spelled in Python: emissions="gaussian", order=. Quoted text is the user's, and stays.
_KEYWORDS = (
    "alphabet|by|chars|column|criterion|dates|decimal|emissions|encoding|end|format|freeze|header|held_out|init|labels|"
    "max_iter|method|missing|order|prior|restarts|seed|separator|sheet|skip|states|tie|tol|topology|unknown|weights|wide"
)
_PYTHON = re.compile(rf"""(?<!\w)'[^']*'|\b(?P<name>{_KEYWORDS})=(?:"(?P<text>[^"]*)"|(?P<word>\w*))""")


def say(text: str) -> None:
    """One line on standard error, in which no character of the user's can command the terminal."""
    line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    with contextlib.suppress(BrokenPipeError):  # nobody listens, but the work is still wanted
        print(line, file=sys.stderr, flush=True)


def _as_option(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    name, value = match["name"].replace("_", "-"), match["text"] or match["word"] or ""
    if value in ("True", "False"):
        return f"--{'no-' * (value == 'False')}{name}"
    return f"--{name} {value}".rstrip()


def tell(kind: str, message: object) -> None:
    """An error or a warning of the library's, with its advice spelt as options."""
    say(f"hmmlab: {kind}: {_PYTHON.sub(_as_option, str(message))}")


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "there is not enough memory"


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Around a command: warnings and the user's errors become single lines, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not fail in an ASCII locale
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        raise SystemExit(0) from None
    except KeyboardInterrupt:
        say("hmmlab: interrupted")
        raise SystemExit(INTERRUPTED) from None
    except (InputError, OSError, MemoryError, ModuleNotFoundError) as error:
        tell("error", _cause(error))
        raise SystemExit(FAILED) from None
