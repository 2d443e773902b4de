"""Train and use a part-of-speech tagger."""

from pathlib import Path
from typing import Annotated

import typer

import hmmlab as hl
from hmmlab.cli.messages import say
from hmmlab.cli.options import Json, Threads, flag, option
from hmmlab.cli.output import check_writable, print_json, send_text

TaggerFile = Annotated[Path, typer.Argument(metavar="TAGGER", help="A file that `hmmlab tagger train` wrote.")]
TaggedFiles = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="CoNLL-U, or a word and its tag a line; gzipped or not; - is standard input."),
]
TaggedFormat = Annotated[str | None, option("conllu|columns", "The files' format. By default, it is recognised.")]
Column = Annotated[str | None, option("upos|xpos", "The column of CoNLL-U. By default, the one it was trained on.")]
Encoding = Annotated[str | None, option("NAME", "The files' encoding. By default, it is recognised.")]


def train(
    files: TaggedFiles,
    output: Annotated[Path, option("FILE", "Where to save the tagger.", "--output", "-o")],
    column: Annotated[str, option("upos|xpos", "The column of CoNLL-U to learn. By default, upos.")] = "upos",
    format: TaggedFormat = None,
    encoding: Encoding = None,
) -> None:
    """Learn a tagger from tagged sentences."""
    from hmmlab.tagging import Tagger

    check_writable(output, files, piped=False)
    tagger = Tagger.train(_tagged(files, column, format, encoding), column=column)
    tagger.save(output)
    say(f"wrote {output}: {repr(tagger)[1:-1]}")


def tag(
    tagger: TaggerFile,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="CoNLL-U, a word a line, or a sentence a line with spaces between its words; gzipped or not. "
            "By default, standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None, option("FILE", "Write here instead; .conllu and .gz in the name are heeded.", "--output", "-o")
    ] = None,
    probabilities: Annotated[bool, flag("--probabilities", "Give each tag's probability too.", "-p")] = False,
    column: Column = None,
    format: Annotated[str | None, option("conllu|columns|text", "The files' format. By default, recognised.")] = None,
    encoding: Encoding = None,
    threads: Threads = None,
) -> None:
    """Tag words. CoNLL-U comes back with only its tags changed, and other input as a word and its tag a line."""
    from hmmlab.tagging import Tagger
    from hmmlab.tagging.corpus import as_columns, as_conllu, read_corpus
    from hmmlab.tagging.sentences import cut

    check_writable(output, [tagger, *(files or [])])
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
    send_text("".join(texts), output)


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
    from hmmlab.tagging import Tagger

    model = Tagger.load(tagger)
    with hl.using(threads=threads):
        result = model.evaluate(_tagged(files, column or model.column, format, encoding))
    if json:
        print_json(vars(result) | {"confusions": [row._asdict() for row in result.confusions]})
    else:
        print(result)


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


subcommands = [train, tag, evaluate]
