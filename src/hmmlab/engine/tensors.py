"""PyTorch tensors among the data. Nothing here imports PyTorch: whoever has a tensor has done that."""

import os
import sys
from typing import Any, TypeAlias

import numpy as np

from hmmlab.arrays import Array
from hmmlab.engine.settings import current

Tensor: TypeAlias = Any


def is_tensor(x: Any) -> bool:
    return type(x) is not np.ndarray and isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def interpreting() -> bool:
    """Whether Triton runs kernels in Python, where it needs no GPU."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def on_device(x: Any) -> bool:
    """Whether x is a tensor that the GPU's kernels can read where it is. The interpreter's can read any."""
    return is_tensor(x) and (x.is_cuda or (current().device == "cuda" and interpreting()))


def as_floats(x: Array | Tensor) -> Any:
    """An array or a tensor in float64, not copied if it already is."""
    tensor: Tensor = x
    return tensor.double() if is_tensor(x) else x.astype(np.float64, copy=False)


def beside(tensor: Tensor, array: Any) -> Tensor:
    """An array, or a number, as a tensor on the same device as another."""
    from hmmlab.engine.cuda.device import upload

    return upload(np.asarray(array), tensor.device)


def host(x: Array | Tensor) -> Array:
    """A tensor as a NumPy array, or an array as it is."""
    if not is_tensor(x):
        return x
    tensor: Tensor = x
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy lacks bfloat16
        tensor = tensor.float()
    return tensor.numpy()
