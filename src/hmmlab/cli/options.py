"""The arguments and options that commands share."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hmmlab as hl
from hmmlab.cli.messages import say

if TYPE_CHECKING:
    from hmmlab.io.data import Data


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
DataFiles = Annotated[
    list[str],
    typer.Argument(metavar="DATA...", help="Tables, FASTA, FASTQ or text, gzipped or not; - is standard input."),
]
Output = Annotated[
    Path | None, option("FILE", "Write a .csv, .tsv, .parquet, .json or .bed file instead.", "--output", "-o")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
Unknown = Annotated[str, option("error|missing", "What a symbol that the model lacks is. By default, an error.")]


@dataclasses.dataclass(frozen=True)
class DataOptions:
    """How to read the data, and where to compute. The fields are keywords of `hl.read` and `hl.using`."""

    column: Annotated[
        list[str] | None, option("NAME", "A table's column of observations; repeat it for several.", "--column", "-c")
    ] = None
    by: Annotated[list[str] | None, option("NAME", "The column that says which sequence a row belongs to.")] = None
    order: Annotated[str | None, option("NAME", "The column of numbers or dates that sorts a sequence.")] = None
    wide: Annotated[str | None, option("FIRST..LAST", "Each row is a sequence, and these columns its steps.")] = None
    chars: Annotated[bool, typer.Option("--chars", help="In text, each letter is a symbol, not each word.")] = False
    threads: Annotated[int | None, option("N", "How many threads to use. By default, every core.")] = None
    device: Annotated[str | None, option("cpu|cuda", "Where to compute.")] = None

    @contextlib.contextmanager
    def open(self, files: Sequence[str], model: "hl.HMM | None" = None, **more: Any) -> Iterator["Data"]:
        """The data in the files, read for the model. The block runs on the chosen threads and device.

        It says on standard error what was read. The data is a `Sequences`, whose errors name the file and line.
        """
        from hmmlab.io.reading import read

        keywords = dataclasses.asdict(self) | more
        with hl.using(threads=keywords.pop("threads"), device=keywords.pop("device")):
            data = read(files, model=model, **keywords)
            say(f"read {data.summary()}")
            yield data
