"""The card: finding it, moving arrays to it, and launching kernels on it."""

import contextlib
import functools
import math
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from hmmlab.arrays import Array
from hmmlab.engine.tensors import Tensor, interpreting, is_tensor
from hmmlab.errors import InputError, TooLargeError
from hmmlab.extras import needing

with needing("gpu"):
    import torch

Result = TypeVar("Result")

# Loads stay where they are written, as a loop may read a row and then overwrite it. The default for fusion varies.
OPTIONS = {"num_stages": 1, "enable_fp_fusion": True}
_TABLES = 16  # that fit on the card. A question holds up to four, and the data and the user's own tensors need room.
_kept: dict[int, dict[Hashable, Any]] = {}


def place(data: Any = None) -> Any:
    """The `torch.device` to compute on: that of the data if it is a tensor, or else the current one."""
    if is_tensor(data):
        return data.device
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if interpreting():
        return torch.device("cpu")
    cause = "finds none" if torch.version.cuda else "was built without CUDA"
    raise InputError(f"device 'cuda' needs an NVIDIA GPU, and PyTorch {torch.__version__} {cause}; use device 'cpu'")


@functools.cache
def room(device: Any) -> int:
    """The most numbers in one table. It depends on the card alone, so that the order of sums does too."""
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 2**32
    return int(memory // (8 * _TABLES))


def allocate(shape: tuple[int, ...], device: Any, what: str, advice: str, dtype: str = "float64") -> Tensor:
    """An empty tensor, or a refusal that gives its size and the way out."""
    try:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=device)
    except torch.OutOfMemoryError:
        size = math.prod(shape) * np.dtype(dtype).itemsize / 1e9
        raise TooLargeError(f"{what} needs {size:,.1f} GB, more than is free on the GPU; {advice}") from None


def upload(array: Array | Tensor, device: Any) -> Tensor:
    """A contiguous tensor on the device. One that is already there is not copied."""
    if not is_tensor(array):
        plain = array.dtype.isnative and array.dtype.char in "?bBhilqfd"
        array = np.require(array, array.dtype if plain else np.dtype(float), ["C", "W", "A"])
        array = torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array)  # on an axis of one
    tensor: Tensor = array
    return tensor.to(device).contiguous()


def kept(data: Array | Tensor, key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`, remembered while this very array of evidence lives: for one call, or for a whole fit."""
    if id(data) not in _kept:
        _kept[id(data)] = {}
        weakref.finalize(data, _kept.pop, id(data))
    known = _kept[id(data)]
    if key not in known:
        known[key] = make()
    return known[key]


def stretch(data: Array | Tensor, steps: slice, device: Any) -> Tensor:
    """Some steps of the data, on the device. Data that fits there goes once, and stays."""
    if is_tensor(data) or data.nbytes > 4 * 8 * room(device):
        return upload(data[steps], device)
    # Without a GPU the tensor would share the array's memory, and keep it alive for ever.
    return kept(data, device, lambda: upload(data if device.type == "cuda" else data.copy(), device))[steps]


def launch(kernel: Any, grid: tuple[int, ...], device: Any, *arguments: Any, **constants: Any) -> None:
    """Run a kernel on a grid of programs."""
    current = torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext()
    with current, np.errstate(all="ignore"):  # the interpreter computes in NumPy, which warns of log(0)
        kernel[grid](*arguments, **constants, **OPTIONS)
