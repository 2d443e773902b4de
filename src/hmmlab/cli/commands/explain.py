"""`hmmlab explain`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import hmmlab as hl
from hmmlab.cli.options import DataFiles, DataOptions, ModelFile, Unknown, flag, option
from hmmlab.cli.output import check_writable, send_text
from hmmlab.errors import InputError

if TYPE_CHECKING:
    from hmmlab.io.data import Data

_FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex"}


def command(
    model_file: ModelFile,
    files: DataFiles,
    options: DataOptions,
    cell: Annotated[list[str] | None, option("TABLE,STEP,STATE", "Only this cell's arithmetic: alpha,2,sunny.")] = None,
    brute_force: Annotated[bool, flag("--brute-force", "List every path instead.")] = False,
    sequence: Annotated[str | None, option("NAME|N", "Which of many sequences: its id, or its number from 0.")] = None,
    steps: Annotated[int | None, option("N", "Take only the first N steps.")] = None,
    digits: Annotated[int, option("N", "How many significant digits to show. By default 6.")] = 6,
    unknown: Unknown = "error",
    output: Annotated[Path | None, option("FILE", "Write a .txt, .md or .tex file instead.", "--output", "-o")] = None,
    to: Annotated[str | None, option("KIND", "The output's format: text, markdown or latex.")] = None,
) -> None:
    """Work one sequence out as a textbook would.

    Shows forward, backward, Viterbi and one step of Baum-Welch, with the arithmetic.
    """
    from hmmlab import checks
    from hmmlab.display.blocks import Lines, as_latex, as_markdown

    output = None if str(output) == "-" else output
    if output and not to and output.suffix.lower() not in _FORMATS:
        raise InputError(f"{output}: name a .txt, .md or .tex file, or give the format with --to")
    to = checks.one_of(to or (_FORMATS[output.suffix.lower()] if output else "text"), "--to", list(_FORMATS.values()))
    if cell and brute_force:
        raise InputError("brute force has no cells: give --cell or --brute-force")
    check_writable(output, [model_file, *files])
    model = hl.load(model_file)
    with options.open(files, model) as data:
        from hmmlab import explaining

        model.observe(data, unknown)  # while an error can still name its file and line
        x = data.take([_chosen(data, sequence)]).values[: None if steps is None else checks.whole(steps, "--steps", 1)]
        work: Any = (explaining.brute_force if brute_force else explaining.explain)(
            model, x, digits=digits, unknown=unknown
        )
        if cell:
            lines = [line for text in cell for line in work.cell(*_place(text, model)).split("\n")]
            text = "\n".join(lines) if to == "text" else (as_latex if to == "latex" else as_markdown)([Lines(lines)])
        else:
            text = str(work) if to == "text" else getattr(work, f"to_{to}")()
    send_text(text.rstrip("\n") + "\n", output)


def _chosen(data: "Data", wanted: str | None) -> int:
    from hmmlab.quoting import listing

    if wanted is None and len(data) == 1:
        return 0
    names = [
        ",".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in data.names or range(len(data))
    ]
    if wanted in names:
        return names.index(wanted)
    if wanted and wanted.isdecimal() and int(wanted[:20]) < len(data) and not any(map(str.isdecimal, names)):
        return int(wanted)
    raise InputError(f"this works on one sequence: pick it with --sequence, from {listing(names, 6)}")


def _place(text: str, model: "hl.HMM") -> list[Any]:
    """The arguments of `cell`. A name that has a comma goes in double quotes."""
    table, *words = next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True)) or [""]
    states, symbols = (
        {str(name): name for name in names} for names in (model.states, getattr(model.emissions, "symbols", ()))
    )
    if table == "emissions":
        return [
            table,
            *(known.get(word, word) for word, known in zip(words, [states, *[symbols] * len(words)], strict=False)),
        ]
    timed = table not in ("start", "transitions", "end") and words and words[0].isdecimal()
    steps = [int(words.pop(0))] if timed else []
    return [table, *steps, *(states.get(word, word) for word in words)]
