"""The arguments and options that commands share."""

import contextlib
import dataclasses
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hmmlab as hl
from hmmlab.cli.messages import say

if TYPE_CHECKING:
    from hmmlab.cluster import Spread
    from hmmlab.io.data import Data

_LARGE = 20_000_000  # bytes
_WITH_FAMILY = re.compile(r"(.+):((?:categorical|bernoulli|poisson|multinomial|gaussian|normal)[-\w]*)", re.IGNORECASE)


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def flag(name: str, help: str, *names: str) -> Any:
    """An option that is on or off."""
    return typer.Option(name, *names, help=help)


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
DataFiles = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Tables, FASTA, FASTQ or text, gzipped or not; - is standard input."),
]
Output = Annotated[
    Path | None, option("FILE", "Write a .csv, .tsv, .parquet, .json or .bed file instead.", "--output", "-o")
]
To = Annotated[str | None, option("KIND", "The output's format: csv, tsv, parquet, json or bed.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Have the workers of this Dask cluster read and compute.")]
Json = Annotated[bool, flag("--json", "Print the result as JSON, for scripts.")]
Weights = Annotated[str | None, option("NAME", "The column that says how much each sequence counts.")]
Threads = Annotated[int | None, option("N", "How many threads to use. By default, every core.")]
Unknown = Annotated[str, option("error|missing", "What a symbol that the model lacks is. By default, an error.")]


def _start_engine() -> None:
    """Load the compiler, which takes about as long as reading a large file."""
    with hl.using(device="cpu"):
        hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical([[1]])).log_likelihood([0])


@dataclasses.dataclass(frozen=True)
class DataOptions:
    """How to read the data, and where to compute. The fields are keywords of `hl.read` and `hl.using`."""

    column: Annotated[
        list[str] | None,
        option("NAME[:FAMILY]", "A column of observations, or a range A..B; repeat it for several.", "--column", "-c"),
    ] = None
    by: Annotated[list[str] | None, option("NAME", "The column that says which sequence a row belongs to.")] = None
    order: Annotated[str | None, option("NAME", "The column of numbers or dates that sorts a sequence.")] = None
    wide: Annotated[list[str] | None, option("A..B", "Each row is a sequence, and these columns its steps.")] = None
    chars: Annotated[bool, flag("--chars", "Each letter is a symbol, not each word.")] = False
    format: Annotated[str | None, option("KIND", "Of the data: csv, tsv, parquet, xlsx, fasta, fastq or text.")] = None
    encoding: Annotated[str | None, option("NAME", "Of the data's text, such as cp1250.")] = None
    separator: Annotated[str | None, option("CHAR", "The character between cells, or tab or space.")] = None
    decimal: Annotated[str | None, option(".|,", "The decimal mark.")] = None
    dates: Annotated[str | None, option("FORM", "How --order's dates are spelt: dmy, mdy, ymd or %d/%m/%Y.")] = None
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether there is a row of names.", show_default=False)
    ] = None
    skip: Annotated[int | None, option("N", "How many lines are above the table.")] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of an Excel workbook.")] = None
    missing: Annotated[list[str] | None, option("TEXT", "What stands for a missing value, instead of NA.")] = None
    alphabet: Annotated[str | None, option("dna|protein", "What the letters of FASTA are.")] = None
    threads: Threads = None
    device: Annotated[str | None, option("cpu|cuda", "Where to compute.")] = None

    @property
    def families(self) -> dict[str, str | None]:
        """Each --column, with its family if it names one."""
        matches = (_WITH_FAMILY.fullmatch(text) or text for text in self.column or ())
        return dict((match, None) if isinstance(match, str) else (match[1], match[2].lower()) for match in matches)

    def keywords(self) -> dict[str, Any]:
        """Those of `hl.read`."""
        given = {name: value for name, value in vars(self).items() if name not in ("threads", "device")}
        return given | {"column": list(self.families), "missing": self.missing or None}

    @contextlib.contextmanager
    def using(self) -> Iterator[None]:
        """Run the block on the chosen threads and device."""
        with hl.using(threads=self.threads, device=self.device):
            if self.threads and "polars" not in sys.modules:
                os.environ["POLARS_MAX_THREADS"] = str(min(self.threads, os.cpu_count() or 1))
            yield

    @contextlib.contextmanager
    def open(self, files: Sequence[str], model: "hl.HMM | None" = None, **more: Any) -> Iterator["Data"]:
        """The data in the files, read for the model. The block runs on the chosen threads and device.

        It says on standard error what was read. The data is a `Sequences`, whose errors name the file and line.
        """
        with self.using():
            from hmmlab.engine.threads import spread
            from hmmlab.io.reading import read

            jobs: list[Callable[[], Any]] = [functools.partial(read, files, model=model, **self.keywords() | more)]
            large = sum(path.stat().st_size for path in map(Path, files) if path.is_file()) > _LARGE
            data, *_ = spread(lambda job: job(), jobs + [_start_engine] * large)
            say(f"read {data.summary()}")
            yield data

    @contextlib.contextmanager
    def spread(
        self, address: str, files: Sequence[str], model: "hl.HMM | None" = None, **more: Any
    ) -> Iterator["Spread"]:
        """As `open`, with the data read by the workers of a cluster."""
        with self.using():
            from hmmlab.cluster import connect, spread

            with connect(address) as client:
                data = spread(list(files), client=client, model=model, **self.keywords() | more)
                say(f"read {data.summary()}")
                yield data
