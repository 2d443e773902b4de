"""A document is a list of blocks of plain text. Each format lays them out, and escapes them, in its own way."""

import html
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from hmmlab.display.words import GAP


class Heading(NamedTuple):
    text: str


class Lines(NamedTuple):
    """Formulas or arithmetic, one a line."""

    lines: Sequence[str]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 1  # the first columns, which name the rows; the others hold numbers


Block: TypeAlias = Heading | Lines | Table | str


def with_gap(rows: Sequence[Sequence[str]], indices: Sequence[int]) -> list[Sequence[str]]:
    """The rows of the given indices, with a row of dots wherever those skip some."""
    result: list[Sequence[str]] = []
    for i, row in enumerate(rows):
        result += [[GAP] + [""] * (len(row) - 1), row] if i and indices[i] > indices[i - 1] + 1 else [row]
    return result


def as_text(blocks: Iterable[Block]) -> str:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)

    def laid_out(block: Block) -> str:
        match block:
            case Heading(text):
                return f"{text}\n{'=' * cells_wide(text)}"
            case Lines(lines):
                return "\n".join(f"  {line}" for line in lines)
            case Table():
                return "\n".join([*textwrap.wrap(block.title, width), "\n\n".join(_panels(block, width))])
        return textwrap.fill(block, width, break_on_hyphens=False)

    return "\n\n".join(map(laid_out, blocks))


def cells_wide(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _panels(table: Table, width: int) -> Iterator[str]:
    """The table, cut into as many as it takes to fit the width. Each has the rows' names."""
    rows = [table.header, *table.rows] if any(table.header) else table.rows
    sizes = [2 + max(map(cells_wide, column)) for column in zip(*rows, strict=True)]
    keys = list(range(table.keys))
    panels = [keys.copy()]
    for column in range(table.keys, len(sizes)):
        if panels[-1] != keys and sum(sizes[c] for c in [*panels[-1], column]) > width:
            panels.append(keys.copy())
        panels[-1].append(column)

    def padded(cell: str, column: int) -> str:
        spaces = " " * (sizes[column] - 2 - cells_wide(cell))
        return f"  {cell}{spaces}" if column < table.keys else f"  {spaces}{cell}"

    for panel in panels:
        yield "\n".join("".join(padded(row[c], c) for c in panel).rstrip() for row in rows)


def as_html(blocks: Iterable[Block]) -> str:
    def cells(row: Sequence[str], keys: int, scope: str) -> str:
        def cell(column: int, text: str) -> str:
            side = f'style="text-align:{"left" if column < keys else "right"}"'
            if scope == "col" or column < keys:
                return f'<th scope="{scope}" {side}>{html.escape(text)}</th>'
            return f"<td {side}>{html.escape(text)}</td>"

        return f"<tr>{''.join(map(cell, range(len(row)), row))}</tr>"

    def laid_out(block: Block) -> str:
        match block:
            case Heading(text):
                return f"<h3>{html.escape(text)}</h3>"
            case Lines(lines):
                return "<pre>" + html.escape("\n".join(lines)) + "</pre>"
            case Table(title, header, rows, keys):
                head = f"<thead>{cells(header, keys, 'col')}</thead>" if any(header) else ""
                body = "".join(cells(row, keys, "row") for row in rows)
                return (
                    f'<div class="table"><p><b>{html.escape(title)}</b></p><div style="overflow-x:auto" tabindex="0">'
                    f'<table aria-label="{html.escape(title)}">{head}<tbody>{body}</tbody></table></div></div>'
                )
        return f"<p>{html.escape(block)}</p>"

    # A notebook would typeset a name such as $x_1$. The classes tell it not to.
    body = "".join(map(laid_out, blocks))
    return f'<div class="hmmlab tex2jax_ignore mathjax_ignore">{body}</div>'


def as_markdown(blocks: Iterable[Block]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", html.escape(text, quote=False))

    def laid_out(block: Block) -> str:
        match block:
            case Heading(text):
                return f"## {escaped(text)}"
            case Lines(lines):
                return "\n".join(f"    {line}" for line in lines)
            case Table(title, header, rows, keys):
                rule = [":--"] * keys + ["--:"] * (len(header) - keys)
                lines = [f"| {' | '.join(map(escaped, row))} |" for row in [header, rule, *rows]]
                return "\n".join([f"**{escaped(title)}**", "", *lines])
        return escaped(block)

    return "\n\n".join(map(laid_out, blocks)) + "\n"


_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after the \\ that ends a row, these would be its options
    | {"-": "-{}", "`": r"\`{}", '"': r"\texttt{\char34}", "\\": r"\textbackslash{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def as_latex(blocks: Iterable[Block]) -> str:
    """A fragment for any document class. It needs no package."""

    def escaped(text: str) -> str:
        return re.sub(r"-\{\}(?!-)", "-", text.translate(_LATEX))

    def laid_out(block: Block) -> str:
        match block:
            case Heading(text):
                return rf"\subsection*{{{escaped(text)}}}"
            case Lines(lines):
                return "\n".join([r"\begin{flushleft}\small", "\\\\\n".join(map(escaped, lines)), r"\end{flushleft}"])
            case Table(title, header, rows, keys):
                head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in [header, *rows])
                begin = rf"\begin{{tabular}}{{{'l' * keys}{'r' * (len(header) - keys)}}}"
                lines = [begin, *([head] if any(header) else []), r"\hline", *body, r"\end{tabular}"]
                return "\n".join([r"\begin{flushleft}", rf"\textbf{{{escaped(title)}}}\\*", *lines, r"\end{flushleft}"])
        return escaped(block)

    return "\n\n".join(map(laid_out, blocks)) + "\n"
