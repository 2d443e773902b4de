"""Results that each worker writes for its own partitions."""

import glob
import secrets
from collections.abc import Callable
from pathlib import Path

from hmmlab.cluster.partitions import Partitions, for_workers, results, wait
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io.compression import COMPRESSED
from hmmlab.learning.holding import Local
from hmmlab.sequences import Sequences


def write(partitions: Partitions, function: Callable[[Sequences, Path], object], path: PathLike) -> list[Path]:
    """Drafts first, which take their names once all are whole: old and new results are never mixed."""
    if path == "-":
        raise InputError("the workers cannot write to standard output: give a file's name")
    target, count = Path(*for_workers(partitions.client, [str(path)])), len(partitions)
    ending = "".join(target.suffixes[-2:]) if target.suffix.lower() in COMPRESSED else target.suffix
    stem, token = target.name.removesuffix(ending), secrets.token_hex(6)
    files = [target.with_name(f"{stem}-{i + 1:0{len(str(count))}}-of-{count}{ending}") for i in range(count)]
    pairs = [(file.with_name(f".hmmlab-{token}-{file.name}"), file) for file in files]
    partitions.ask(_check_folder, f"{glob.escape(stem)}-[0-9]*-of-[0-9]*{glob.escape(ending)}", files)
    drafting = partitions.derive(_draft, function, own=pairs)
    try:
        wait(drafting.futures)  # even if one fails, so that no draft comes after the others are removed
        results(partitions.client, drafting.futures)
        partitions.ask(_publish, own=pairs)
    except BaseException:
        partitions.ask(_discard, own=pairs)
        raise
    return files


def _check_folder(_: Local, pattern: str, files: list[Path]) -> None:
    folder = files[0].parent
    if not folder.is_dir():
        raise InputError(f"the workers have no folder {folder}")
    if stale := set(folder.glob(pattern)) - set(files):
        raise InputError(
            f"{min(stale)} is from other partitions, and would be taken for part of this result; remove it"
        )


def _draft(data: Local, function: Callable[[Sequences, Path], object], pair: tuple[Path, Path]) -> None:
    function(data.sequences, pair[0])


def _publish(_: Local, pair: tuple[Path, Path]) -> None:
    draft, file = pair
    if draft.exists() or not file.exists():  # a task runs again if its worker is lost before it reports
        draft.replace(file)


def _discard(_: Local, pair: tuple[Path, Path]) -> None:
    pair[0].unlink(missing_ok=True)
