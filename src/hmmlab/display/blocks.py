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
                return "\n".join([*textwrap.wrap(block.title, width), "\n\n".join(map(_aligned, _split(block, width)))])
        return textwrap.fill(block, width, break_on_hyphens=False)

    return "\n\n".join(map(laid_out, blocks))


def cells_wide(text: str) -> int:
    """In a terminal's cells."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _split(table: Table, width: int) -> Iterator[Table]:
    """The table, cut into as many as it takes to fit so many characters. Each has the rows' names."""
    sizes, keys = _sizes(table), list(range(table.keys))
    parts = [keys.copy()]
    for column in range(table.keys, len(sizes)):
        if parts[-1] != keys and sum(2 + sizes[c] for c in [*parts[-1], column]) > width:
            parts.append(keys.copy())
        parts[-1].append(column)
    for part in parts:
        header, *rows = ([row[c] for c in part] for row in [table.header, *table.rows])
        yield table._replace(header=header, rows=rows)


def _sizes(table: Table) -> list[int]:
    return [max(map(cells_wide, column)) for column in zip(table.header, *table.rows, strict=True)]


def _aligned(table: Table) -> str:
    def padded(cell: str, column: int) -> str:
        spaces = " " * (sizes[column] - cells_wide(cell))
        return f"  {cell}{spaces}" if column < table.keys else f"  {spaces}{cell}"

    sizes, rows = _sizes(table), [table.header, *table.rows] if any(table.header) else table.rows
    return "\n".join("".join(map(padded, row, range(len(row)))).rstrip() for row in rows)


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


_PAGE = 74  # characters of a table that fit across a page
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

    def tabular(table: Table) -> str:
        _, header, rows, keys = table
        head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in [header, *rows])
        begin = rf"\begin{{tabular}}{{{'l' * keys}{'r' * (len(header) - keys)}}}"
        return "\n".join([begin, *([head] if any(header) else []), r"\hline", *body, r"\end{tabular}"])

    def laid_out(block: Block) -> str:
        match block:
            case Heading(text):
                return rf"\subsection*{{{escaped(text)}}}"
            case Lines(lines):
                return "\n".join([r"\begin{flushleft}\small", "\\\\\n".join(map(escaped, lines)), r"\end{flushleft}"])
            case Table():
                parts = "\n\\par\\medskip\n".join(map(tabular, _split(block, _PAGE)))
                title = rf"\textbf{{{escaped(block.title)}}}\\*"
                return "\n".join([r"\begin{flushleft}\small", title, parts, r"\end{flushleft}"])
        return escaped(block)

    return "\n\n".join(map(laid_out, blocks)) + "\n"
