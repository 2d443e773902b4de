"""The optional dependencies."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra's libraries: if one is missing, the error says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'run pip install "hmmlab[{extra}]", or pip install ".[{extra}]" in a clone'
        raise ModuleNotFoundError(
            f"this needs {error.name}, which is not installed: {advice}", name=error.name
        ) from None
