"""The tagger file: a ZIP archive of a JSON header and raw arrays, each with its checksum."""

import io
import json
import zipfile
from collections.abc import Sequence

import numpy as np

from hmmlab.engine import lattice
from hmmlab.errors import InputError
from hmmlab.files import PathLike, replacing
from hmmlab.tagging.corpus import COLUMNS

FORMAT = 1
_HEADER = "tagger.json"


def save(path: PathLike, tags: Sequence[str], column: str, parameters: lattice.Parameters) -> None:
    header = json.dumps({"format": FORMAT, "column": column, "tags": tags})
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), header)  # a ZipInfo has no time, so equal taggers are equal files
        for name, array in parameters._asdict().items():
            archive.writestr(zipfile.ZipInfo(name), array.tobytes())


def load(path: PathLike) -> tuple[list[str], str, lattice.Parameters]:
    """The tags, the column and the parameters."""
    with open(path, "rb") as stream:  # noqa: PTH123
        content = stream.read()
    try:
        return _parsed(zipfile.ZipFile(io.BytesIO(content)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception:  # zipfile has half a dozen errors for a damaged archive
        cause = "the tagger file is damaged" if _HEADER.encode() in content[:64] else "not a tagger file"
        raise InputError(f"{path}: {cause}") from None


def _parsed(archive: zipfile.ZipFile) -> tuple[list[str], str, lattice.Parameters]:
    header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT:
        raise InputError(
            f"the tagger is in format {header['format']}, and this hmmlab reads up to format {FORMAT}: upgrade hmmlab"
        )
    tags, column = header["tags"], header["column"]
    arrays = {name: np.frombuffer(archive.read(name), dtype).copy() for name, dtype in lattice.DTYPES.items()}
    parameters = lattice.Parameters(**arrays)
    named = isinstance(tags, list) and all(isinstance(tag, str) for tag in tags) and column in COLUMNS
    if not (named and parameters.are_sound(len(tags))):
        raise InputError("the tagger file is damaged: its tables do not fit together")
    return tags, column, parameters
