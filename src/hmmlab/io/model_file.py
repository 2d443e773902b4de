"""The model file: JSON that a person can write."""

import inspect
import json
from collections import Counter
from typing import Annotated, Any

import msgspec
import numpy as np

from hmmlab.emissions import FAMILIES, Family
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io.compression import writing
from hmmlab.io.text import name_of, read_bytes
from hmmlab.model import HMM
from hmmlab.quoting import listing, quote

FORMAT = 1

_Name = str | int | float | bool
_Index = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class _File(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    format: int
    states: list[_Name] | None = None
    columns: list[_Name] | None = None
    start: list[float] | dict[str, float]
    transitions: list[list[float]] | dict[str, Any]
    end: list[float] | dict[str, float] | None = None
    emissions: dict[str, Any]


class _Sparse(msgspec.Struct, forbid_unknown_fields=True):
    sparse: list[tuple[_Index, _Index, float]]


def save(model: HMM, path: PathLike) -> None:
    """Write a model, exact to the bit. If that fails, a file already at `path` is untouched."""
    if not isinstance(model, HMM):
        raise InputError(f"save takes a model (such as fit.model) and then a path, not a {type(model).__name__}")
    text = _layout(to_dict(model), "") + "\n"
    with writing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


def load(path: PathLike) -> HMM:
    """Read a model. No code in the file is run."""
    content, path = read_bytes(path), name_of(path)
    try:
        return from_dict(json.loads(content, object_pairs_hook=_unique))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not a model file, which is JSON: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not a model file, which is JSON in UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: not a model file: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise InputError(f"the key {quote(Counter(key for key, _ in pairs).most_common(1)[0][0])} appears twice")
    return fields


def to_dict(model: HMM) -> dict[str, Any]:
    """The file's content, as plain lists and dicts."""
    if isinstance(model.transitions, np.ndarray):
        transitions: Any = model.transitions.tolist()
    else:
        transitions = {
            "sparse": [list(edge) for edge in zip(*(part.tolist() for part in model.chain.edges), strict=True)]
        }
    fields = {"format": FORMAT, "states": model.states, "columns": model.columns, "start": model.start}
    return dict(_plain(fields | {"transitions": transitions, "end": model.end, "emissions": model.emissions}))


def _plain(value: Any) -> Any:
    if isinstance(value, Family):
        value = {"family": value.name} | value.arguments
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _layout(value: Any, indent: str) -> str:
    """JSON with a line for each field and each row of a table."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{_layout(key, inner)}: {_layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return "[\n" + ",\n".join(inner + _layout(row, inner) for row in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def from_dict(content: Any) -> HMM:
    """The model that a file's content describes."""
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise InputError('not a model file: it has no "format": 1')
    if version > FORMAT:
        raise InputError(
            f"the model is in format {version}, and this hmmlab reads up to format {FORMAT}: upgrade hmmlab"
        )
    try:
        file = msgspec.convert(content, _File)
        emissions, transitions = _family(file.emissions), file.transitions
        if isinstance(transitions, dict) and isinstance(transitions.get("sparse"), list):
            transitions = _sparse(msgspec.convert(transitions, _Sparse).sparse, emissions.n_states)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    return HMM(
        states=file.states,
        columns=file.columns,
        start=file.start,
        transitions=transitions,
        end=file.end,
        emissions=emissions,
    )


def _sparse(edges: list[tuple[int, int, float]], size: int) -> Any:
    from scipy.sparse import coo_array

    table = np.array(edges).reshape(-1, 3)
    cells = table[:, :2].astype(np.int64)
    if len(cells) and cells.max() >= size:
        raise InputError(f"sparse transitions name state {cells.max()}, but the emissions have {size} states")
    if len(np.unique(cells[:, 0] * size + cells[:, 1])) < len(cells):
        raise InputError(
            f"sparse transitions list the move {Counter(edge[:2] for edge in edges).most_common(1)[0][0]} twice"
        )
    return coo_array((table[:, 2], (cells[:, 0], cells[:, 1])), (size, size))


def _family(fields: Any) -> Family:
    name = fields.get("family") if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(
            f"unknown family {quote(name)}; the families are {listing(sorted(FAMILIES))} "
            "(import your own before loading)"
        )
    arguments = {key: value for key, value in fields.items() if key != "family"}
    if isinstance(arguments.get("families"), dict):
        arguments["families"] = {column: _family(own) for column, own in arguments["families"].items()}
    try:
        inspect.signature(FAMILIES[name]).bind(**arguments)
    except TypeError as error:
        raise InputError(f"{name} emissions: {error}") from None
    return FAMILIES[name](**arguments)
