"""A stream's file: a NumPy .npz archive of plain arrays, with a format number and a digest of the model."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hmmlab.arrays import Array
from hmmlab.errors import InputError
from hmmlab.files import PathLike, replacing
from hmmlab.live.reading import Model

FORMAT = 1


def digest(model: Model) -> Array:
    """Of the model's numbers and symbols. Neither the states' names nor a sparse form change it."""
    chain, family, sha = model.chain, model.emissions, hashlib.sha256()
    end = np.empty(0) if chain.end is None else chain.end
    for numbers in (chain.start, *chain.edges, end, *family.parameters.values()):
        sha.update(np.asarray(numbers, "<f8").tobytes())
    parts = getattr(family, "families", {"": family}).values()
    sha.update(ascii([(part.name, getattr(part, "symbols", None)) for part in parts]).encode())
    return np.frombuffer(sha.digest(), np.uint8)


def write(path: PathLike, model: Model, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        np.savez(file, format=FORMAT, model=digest(model), **arrays)  # type: ignore[arg-type]


def read(path: PathLike, model: Model) -> dict[str, Array]:
    """The checked arrays of a stream of this model. No code in the file is run."""
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            version = int(arrays["format"])
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError, RuntimeError, OSError):
            raise InputError(f"{path}: not a saved stream, or a damaged one") from None
    if version > FORMAT:
        raise InputError(
            f"{path}: the stream is in format {version}, and this hmmlab reads up to format {FORMAT}: upgrade hmmlab"
        )
    if not np.array_equal(arrays.get("model", ()), digest(model)):
        raise InputError(f"{path}: the stream was saved with another model; resume it with that one")
    if fault := _fault(arrays, model.emissions.n_states):
        raise InputError(f"{path}: the saved stream is damaged: {fault!r} is missing or wrong")
    return arrays


def _fault(arrays: Mapping[str, Array], size: int) -> str | None:
    """The first entry that is not as it should be. The kernels trust shapes and state codes."""

    def rows(name: str, least: int = 0) -> int:
        return max(least, *np.shape(arrays.get(name, ()))[:1], 0)

    forms: dict[str, tuple[str, tuple[int, ...]]] = {"steps": ("int64", ()), "skips": ("bool", ())}
    forms["memory"] = "float64", (2 * size + 2,)
    if "lag" in arrays:
        forms |= {"lag": ("int64", ()), "smoothed": ("float64", (rows("smoothed"), size))}
        forms |= dict.fromkeys(["alphas", "logs"], ("float64", (rows("logs"), size)))
    if "max_delay" in arrays:
        forms |= {"max_delay": ("int64", ()), "forced": ("int64", ()), "warns": ("bool", ())}
        forms |= {"scores": ("float64", (2 * size,))}
        forms |= {"decided": ("int32", (rows("decided"),)), "trellis": ("int32", (rows("trellis", 1), size))}
    for name, (dtype, shape) in forms.items():
        array = arrays.get(name)
        if not isinstance(array, np.ndarray) or array.dtype != dtype or array.shape != shape:
            return name
        top = size if array.ndim and array.dtype.kind == "i" else np.inf
        if not (array < top).all() or (array.dtype.kind == "i" and (array < 0).any()):
            return name
    return None
