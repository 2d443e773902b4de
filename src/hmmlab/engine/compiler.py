"""Every Numba setting, and a disk cache that cannot serve stale code.

Numba's cache notices an edit only in a function's own file, and tells functions apart by name.
So each function is compiled under a name that holds a hash of all the kernel sources and the target.
"""

import contextlib
import functools
import hashlib
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

config: Any = numba.config


@functools.cache
def features() -> str:
    """The instruction sets that kernels are compiled for, as in "+avx2,-avx512f"."""
    if config.CPU_FEATURES is not None:
        return str(config.CPU_FEATURES)
    return str(llvmlite.binding.get_host_cpu_features().flatten())


@functools.cache
def _fingerprint() -> bytes:
    folder = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")) if path.parent.name != "cuda")
    return hashlib.sha256(sources + repr((config.CPU_NAME, features(), config.BOUNDSCHECK)).encode()).digest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache whose failures (a full disk, a damaged file) cost only a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            rtsys.initialize(context)  # all that compiled code needs; Numba would also import every implementation
            return self._load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def compiled(function: Any, signature: tuple[Any, ...], variant: str = "", **options: Any) -> Any:
    """`function` compiled for one signature, under a name of its own.

    With one signature to a name, processes that fill the cache at once all write the same files.
    """
    key = hashlib.sha256(_fingerprint() + repr((variant, signature)).encode()).hexdigest()[:16]
    twin = types.FunctionType(function.__code__, function.__globals__, f"{function.__name__}_{key}")
    twin.__qualname__ = twin.__name__
    dispatcher = numba.njit(twin, no_cfunc_wrapper=True, **_OPTIONS | options)
    with contextlib.suppress(RuntimeError):  # no folder can be written
        dispatcher._cache = _Cache(twin)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


# Full fastmath would assume that there are no infinities, and -inf is our zero.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def jit(function: Function) -> Function:
    """Compile a plain loop, which is called from Python, for each kind of arguments that it meets."""
    variants = vars(function).setdefault("variants", {})  # so that `jit` can also be called where it is needed

    @functools.wraps(function, updated=())
    def call(*arguments: Any) -> Any:
        kinds = tuple([_kind(argument) for argument in arguments])
        if kinds not in variants:
            variants[kinds] = compiled(function, tuple(map(numba.typeof, arguments)))
        return variants[kinds](*arguments)

    return cast(Function, call)


def _kind(argument: Any) -> Any:
    """What decides an argument's Numba type; `numba.typeof` takes many microseconds to say."""
    if isinstance(argument, tuple):
        return type(argument), *map(_kind, argument)
    if hasattr(argument, "flags"):
        return argument.dtype, argument.ndim, argument.flags.num
    return type(argument)


def inline(function: Function) -> Function:
    """Compile a helper that only other compiled functions call."""
    return cast(
        Function, numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)
    )
