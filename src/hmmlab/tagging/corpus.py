"""Reading and writing CoNLL-U, two-column files and text that is split into words."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from itertools import chain

from hmmlab.checks import one_of
from hmmlab.errors import InputError
from hmmlab.files import PathLike
from hmmlab.io.text import name_of, read_text
from hmmlab.quoting import quote
from hmmlab.tagging.sentences import cut

FORMATS = ("conllu", "columns", "text")
COLUMNS = ("upos", "xpos")
_FIELD = {"upos": 3, "xpos": 4}

_WORD = re.compile(r"\S+(?:(?<=\d)[\xa0\u2007\u202f]\d\S*)*")  # a no-break space holds a number together
_QUOTED = re.compile(r'"(.+)"')
_CONLLU_LINE = re.compile(r"^\d+(?:[-.]\d+)?(?:\t[^\t\n]*){4}", re.MULTILINE)
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # the ID of a multiword token or of an empty node
_HEADER = re.compile(r'(?im)\s*"?(?:word|token|form)s?"?[ \t]+"?(?:tag|[ux]?pos|label)s?"?[ \t]*$')


@dataclasses.dataclass
class Corpus:
    """The words of a file, end to end."""

    name: str
    format: str
    lines: list[str]
    words: list[str] = dataclasses.field(default_factory=list)
    tags: list[str] = dataclasses.field(default_factory=list)
    """Those in the file, with "" where there is none."""
    places: list[int] = dataclasses.field(default_factory=list)
    """The index of each word's line."""
    lengths: list[int] = dataclasses.field(default_factory=list)

    def error(self, place: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {place + 1}: {cause}")

    def set_lengths(self, breaks: Sequence[int]) -> None:
        """Given how many words come before each break between sentences."""
        ends = [*breaks, len(self.words)]
        self.lengths = [end - begin for begin, end in zip([0, *breaks], ends, strict=True) if end > begin]


def read_tagged(
    path: PathLike, *, column: str = "upos", format: str | None = None, encoding: str | None = None
) -> list[list[tuple[str, str]]]:
    """The sentences of a CoNLL-U or two-column file, as lists of (word, tag).

    Args:
        path: It may be compressed, and "-" is standard input.
        column: Which tags of CoNLL-U to take: "upos" or "xpos".
        format: "conllu" or "columns". By default, it is recognised.
        encoding: By default, it is recognised.
    """
    corpus = read_corpus(path, column, format and one_of(format, "format", FORMATS[:2]), encoding)
    if corpus.format == "conllu" and set(corpus.tags) == {"_"}:
        other = COLUMNS[1 - COLUMNS.index(column)]
        raise InputError(f'{corpus.name}: no word has a tag in the {column.upper()} column; try column="{other}"')
    # In XPOS, treebanks use "_" for words that their tag set passes over, and so it is learned like any tag.
    missing = ("", "_") if corpus.format == "conllu" and column == "upos" else ("",)
    for mark in missing:
        if mark in corpus.tags:
            word = corpus.tags.index(mark)
            advice = "" if corpus.format == "conllu" else "; a tag follows its word after a tab or a space"
            raise corpus.error(corpus.places[word], f"the word {quote(corpus.words[word])} has no tag{advice}")
    if corpus.format == "columns" and (tags := len(set(corpus.tags))) > 3 * len(set(corpus.words)) + 50:
        raise InputError(f"{corpus.name}: it has {tags:,} tags and far fewer words; a word must come before its tag")
    return cut(list(zip(corpus.words, corpus.tags, strict=True)), corpus.lengths)


def read_corpus(
    path: PathLike, column: str, format: str | None, encoding: str | None, tag_set: Collection[str] | None = None
) -> Corpus:
    """A file's words. With a `tag_set`, they are to be tagged with it, and so the file may be plain text."""
    field = _FIELD[one_of(column, "column", COLUMNS)]
    text = read_text(path, encoding)
    lines = text.split("\n")
    format = one_of(format, "format", FORMATS) if format else _recognised(name_of(path), text, lines, tag_set)
    corpus = Corpus(name_of(path), format, lines)
    if format == "conllu":
        _read_conllu(corpus, field)
    elif format == "columns":
        header = _HEADER.match(text)
        _read_columns(corpus, header[0].count("\n") + 1 if header else 0, "\t" in text)
    else:
        sentences = list(filter(None, map(_WORD.findall, lines)))
        corpus.words, corpus.lengths = list(chain.from_iterable(sentences)), list(map(len, sentences))
    return corpus


def _recognised(name: str, text: str, lines: Sequence[str], tag_set: Collection[str] | None) -> str:
    if re.search(r"\.conllu(\.\w+)?$", name.lower()) or _CONLLU_LINE.search(text):
        return "conllu"
    if tag_set is None:
        return "columns"
    widths, tagged = set(), False
    for line in filter(str.strip, lines):
        if "\t" in line.strip():
            return "columns"
        if not line.startswith("# "):
            words = _WORD.findall(line)
            if len(words) > 2:
                return "text"
            widths.add(len(words))
            tagged = tagged or (len(words) == 2 and words[1] in tag_set)
    return "columns" if tagged or widths == {1} else "text"


def _read_conllu(corpus: Corpus, field: int) -> None:
    words, tags, places, breaks = corpus.words, corpus.tags, corpus.places, []
    for place, line in enumerate(corpus.lines):
        fields = line.split("\t")
        if len(fields) == 10 and fields[0].isdecimal():
            if fields[0] == "1":  # files that were joined can lack the blank line
                breaks.append(len(words))
            words.append(fields[1])
            tags.append(fields[field].strip())
            places.append(place)
        elif not line.strip():
            breaks.append(len(words))
        elif line[0] != "#":
            if len(fields) != 10:
                raise corpus.error(place, f"CoNLL-U has 10 fields with tabs between, not {len(fields)}: {quote(line)}")
            if not _NOT_A_WORD.fullmatch(fields[0]):
                raise corpus.error(place, f"an ID is like 3, 3-4 or 3.1, not {quote(fields[0])}")
    corpus.set_lengths(breaks)


def _read_columns(corpus: Corpus, first: int, tabbed: bool) -> None:
    breaks = []
    for place, line in enumerate(corpus.lines[first:], first):
        fields = list(filter(None, map(str.strip, line.split("\t")))) if "\t" in line else _WORD.findall(line)
        if not fields:
            breaks.append(len(corpus.words))
        elif line.startswith("# ") and "\t" not in line and (tabbed or len(fields) > 2):
            continue  # a comment; otherwise "#" is a word
        elif len(fields) > 2:
            raise corpus.error(place, f"a line has a word and its tag, not {len(fields)} fields: {quote(line)}")
        elif line[0] == "\t":
            raise corpus.error(place, f"there is no word before the tab: {quote(line)}")
        else:
            corpus.words.append(fields[0])
            corpus.tags.append(fields[1] if len(fields) == 2 else "")
            corpus.places.append(place)
    corpus.set_lengths(breaks)
    if all(map(_QUOTED.fullmatch, chain(corpus.words, filter(None, corpus.tags)))):  # as R and spreadsheets can write
        corpus.words = [word[1:-1].replace('""', '"') for word in corpus.words]
        corpus.tags = [tag[1:-1].replace('""', '"') for tag in corpus.tags]


def as_conllu(corpus: Corpus, column: str, tags: Sequence[str], probabilities: Sequence[float] | None) -> str:
    """The corpus with these tags in `column`, and any probabilities in MISC. CoNLL-U keeps all else that it had."""
    lines, places = (list(corpus.lines), corpus.places) if corpus.format == "conllu" else _blank_conllu(corpus)
    field = _FIELD[column]
    for place, tag in zip(places, tags, strict=True):
        fields = lines[place].split("\t", field + 1)
        fields[field] = tag
        lines[place] = "\t".join(fields)
    for place, probability in zip(places, probabilities or (), strict=False):
        rest, misc = lines[place].rsplit("\t", 1)
        notes = [note for note in misc.split("|") if note != "_" and not note.startswith("TagProb=")]
        lines[place] = rest + "\t" + "|".join([*notes, f"TagProb={probability:.4f}"])
    text = "\n".join(lines)
    return text if not text or text.endswith("\n\n") else text.rstrip("\n") + "\n\n"


def _blank_conllu(corpus: Corpus) -> tuple[list[str], list[int]]:
    """Lines that have only IDs and forms, and the index of each word's."""
    lines: list[str] = []
    for sentence in cut(corpus.words, corpus.lengths):
        lines += [f"{number}\t{word}" + "\t_" * 8 for number, word in enumerate(sentence, 1)] + [""]
    return lines, [place for place, line in enumerate(lines) if line]


def as_columns(corpus: Corpus, tags: Sequence[str], probabilities: Sequence[float] | None) -> str:
    """A line for each word, with its tag and any probability after tabs, and a blank one after each sentence."""
    columns = [corpus.words, tags] + ([[f"{value:.4f}" for value in probabilities]] if probabilities else [])
    lines = list(map("\t".join, zip(*columns, strict=True)))
    return "".join("\n".join(sentence) + "\n\n" for sentence in cut(lines, corpus.lengths))
