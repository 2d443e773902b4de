"""Train and use a part-of-speech tagger."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

import hmmlab as hl
from hmmlab.cli.messages import say
from hmmlab.cli.options import Json, option
from hmmlab.files import replacing

TaggerFile = Annotated[Path, typer.Argument(metavar="TAGGER", help="A file that `hmmlab tagger train` wrote.")]
TaggedFiles = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...", help="CoNLL-U, or a word and its tag a line; gzipped or not; - is standard input."
    ),
]
TaggedFormat = Annotated[str | None, option("conllu|columns", "The files' format. By default, it is recognised.")]
Column = Annotated[str | None, option("upos|xpos", "The column of CoNLL-U. By default, the one it was trained on.")]
Encoding = Annotated[str | None, option("NAME", "The files' encoding. By default, it is recognised.")]
Threads = Annotated[int | None, option("N", "How many threads to use. By default, every core.")]

_COMPRESSED = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def train(
    files: TaggedFiles,
    output: Annotated[Path, option("FILE", "Where to save the tagger.", "--output", "-o")],
    column: Annotated[str, option("upos|xpos", "The column of CoNLL-U to learn. By default, upos.")] = "upos",
    format: TaggedFormat = None,
    encoding: Encoding = None,
) -> None:
    """Learn a tagger from tagged sentences."""
    from hmmlab.tagging import Tagger

    _spare(files, output)
    tagger = Tagger.train(_tagged(files, column, format, encoding), column=column)
    tagger.save(output)
    say(f"wrote {output}: {repr(tagger)[1:-1]}")


def tag(
    tagger: TaggerFile,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA]...",
            help="CoNLL-U, a word a line, or a sentence a line with spaces between its words; gzipped or not. "
            "By default, standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None, option("FILE", "Write here instead; .conllu and .gz in the name are heeded.", "--output", "-o")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Give each tag's probability too.")] = False,
    column: Column = None,
    format: Annotated[str | None, option("conllu|columns|text", "The files' format. By default, recognised.")] = None,
    encoding: Encoding = None,
    threads: Threads = None,
) -> None:
    """Tag words. CoNLL-U comes back with only its tags changed, and other input as a word and its tag a line."""
    from hmmlab.tagging import Tagger
    from hmmlab.tagging.corpus import as_columns, as_conllu, read_corpus
    from hmmlab.tagging.sentences import cut

    _spare([str(tagger), *(files or [])], output)
    model = Tagger.load(tagger)
    column = column or model.column
    corpora = [read_corpus(file, column, format, encoding, set(model.tags)) for file in files or ["-"]]
    conllu = any(corpus.format == "conllu" for corpus in corpora) or (output and ".conllu" in output.suffixes)
    texts = []
    for corpus in corpora:
        _announce(corpus.name, corpus.lengths)
        sentences = cut(corpus.words, corpus.lengths)
        with hl.using(threads=threads):
            tags = [tag for sentence in model.tag_many(sentences) for tag in sentence]
        chances = None
        if probabilities:
            rows = (row for sentence in sentences for row in model.probabilities(sentence))
            chances = [row[tag] for row, tag in zip(rows, tags, strict=True)]
        texts.append(as_conllu(corpus, column, tags, chances) if conllu else as_columns(corpus, tags, chances))
    _write("".join(texts), output)


def evaluate(
    tagger: TaggerFile,
    files: TaggedFiles,
    column: Column = None,
    format: TaggedFormat = None,
    encoding: Encoding = None,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Print a tagger's accuracy, overall and on known and unknown words, and its commonest confusions."""
    from json import dumps

    from hmmlab.tagging import Tagger

    model = Tagger.load(tagger)
    with hl.using(threads=threads):
        result = model.evaluate(_tagged(files, column or model.column, format, encoding))
    print(dumps(vars(result) | {"confusions": [row._asdict() for row in result.confusions]}) if json else result)


def _tagged(files: list[str], column: str, format: str | None, encoding: str | None) -> list[list[tuple[str, str]]]:
    from hmmlab.io.text import name_of
    from hmmlab.tagging import read_tagged

    sentences = []
    for file in files:
        own = read_tagged(file, column=column, format=format, encoding=encoding)
        _announce(name_of(file), list(map(len, own)))
        sentences += own
    return sentences


def _announce(name: str, lengths: list[int]) -> None:
    from hmmlab.display.words import counted

    say(f"read {counted(sum(lengths), 'word')} in {counted(len(lengths), 'sentence')} from {name}")


def _spare(inputs: list[str], output: Path | None) -> None:
    """Refuse to write over an input, whose own tags would be gone for good."""
    if output and output.is_file() and any(Path(file).is_file() and output.samefile(file) for file in inputs):
        raise hl.InputError(f"{output} is an input, and would be lost; name another output")


def _write(text: str, output: Path | None) -> None:
    if output is None or output == Path("-"):
        if sys.stdout.isatty():
            text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))  # CoNLL-U is UTF-8, whatever the locale
        return
    from xopen import xopen

    content, compression = text.encode(errors="backslashreplace"), _COMPRESSED.get(output.suffix.lower())
    with replacing(output) as file:
        if compression:
            with xopen(file, "wb", format=compression, threads=0) as stream:
                stream.write(content)
        else:
            file.write(content)


subcommands = [train, tag, evaluate]
