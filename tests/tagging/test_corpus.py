import gzip
import json

import pytest

import hmmlab as hl
from hmmlab.cli import main
from hmmlab.tagging import read_tagged

CONLLU = """\
# text = We can't book #1 or 10 000 cafés
1|We|we|PRON|PRP|Case=Nom|4|nsubj|_|_
2-3|can't|_|_|_|_|_|_|_|_
2|ca|can|AUX|MD|_|4|aux|_|_
3|n't|not|PART|RB|_|4|advmod|_|_
4|book|book|VERB|VB|_|0|root|_|_
5|#1|#1|NUM|_|_|4|obj|_|SpaceAfter=No
5.1|book|book|VERB|VB|_|_|_|4:conj|_
6|10 000|10 000|NUM|CD|_|7|nummod|_|_
7|cafés|café|NOUN|NNS|_|5|conj|_|_

1|_|_|SYM|NFP|_|0|root|_|_

""".replace("|", "\t")
WORDS = [["We", "ca", "n't", "book", "#1", "10 000", "cafés"], ["_"]]
UPOS = [["PRON", "AUX", "PART", "VERB", "NUM", "NUM", "NOUN"], ["SYM"]]
TAGGED = [list(zip(*sentence, strict=True)) for sentence in zip(WORDS, UPOS, strict=True)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, tagger):
    monkeypatch.chdir(tmp_path)
    tagger.save("tagger.hmm")


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["tagger", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return err if status else out

    return run


@pytest.mark.parametrize(
    "content",
    [
        CONLLU,
        gzip.compress(CONLLU.encode()),
        CONLLU.replace("\n", "\r\n").encode("utf-8-sig"),
        CONLLU.encode("utf-16"),
        CONLLU.replace("\n\n", "\n").rstrip(),
        "\n\n".join("\n".join(map("\t".join, sentence)) for sentence in TAGGED),
        "\n\n".join("\n".join(f'"{word}"\t"{tag}"' for word, tag in sentence) for sentence in TAGGED),
    ],
    ids=["plain", "gzip", "windows", "utf-16", "no blank lines", "two columns", "quoted"],
)
def test_words_and_tags_are_read(write, content):
    assert read_tagged(write(content)) == TAGGED


def test_xpos_is_read_with_its_gaps(write):
    assert [tag for _, tag in read_tagged(write(CONLLU), column="xpos")[0]] == [
        "PRP",
        "MD",
        "RB",
        "VB",
        "_",
        "CD",
        "NNS",
    ]


@pytest.mark.parametrize("content", ["# a comment\n#\tSYM\n5\tNUM\n", "Word Tag\n# SYM\n5   NUM \n", "#\tSYM\t\n5 NUM"])
def test_a_hash_is_a_word_unless_it_starts_a_comment(write, content):
    assert read_tagged(write(content)) == [[("#", "SYM"), ("5", "NUM")]]


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        (CONLLU.replace("\tSpaceAfter=No", ""), "upos", "line 7: CoNLL-U has 10 fields .* not 9"),
        (CONLLU.replace("5.1", "five"), "upos", "line 8: an ID"),
        (CONLLU.replace("AUX", "_"), "upos", "line 4: the word 'ca' has no tag"),
        ("1\ta\t_\tX" + "\t_" * 6, "xpos", 'no word has a tag in the XPOS column; try column="upos"'),
        ("a\tX\nb\n", "upos", "line 2: the word 'b' has no tag"),
        ("a\tX\n\tX\n", "upos", "line 2: there is no word"),
        ("a X B-NP\n", "upos", "line 1: .* not 3 fields"),
        ("a\tX\n", "lemma", "column must be"),
        ("".join(f"NUM\t{i}\n" for i in range(99)), "upos", "a word must come before its tag"),
    ],
    ids=range(9),
)
def test_a_bad_line_is_named(write, content, column, message):
    with pytest.raises(hl.InputError, match=message):
        read_tagged(write(content), column=column)


def without(text, field):
    """The text, less one field of each word."""
    rows = [line.split("\t") for line in text.split("\n")]
    return [row[:field] + row[field + 1 :] if row[0].isdigit() else row for row in rows]


@pytest.mark.parametrize(("column", "field"), [("upos", 3), ("xpos", 4)])
def test_conllu_comes_back_with_only_the_trained_column_changed(run, write, examples, tagger, column, field):
    run("train", examples / "tagged.tsv", "--column", column, "-o", "new.hmm")
    out = run("tag", "new.hmm", write(CONLLU))
    assert without(out, field) == without(CONLLU, field)
    assert [[tag for _, tag in s] for s in read_tagged(write(out), column=column)] == tagger.tag_many(WORDS)


def test_the_sample_files_of_the_format_come_back_whole(run, data):
    files = sorted((data / "formats/conllu").glob("*.conllu"))
    assert files
    for file in files:
        assert without(run("tag", "tagger.hmm", file), 3) == without(file.read_text("utf-8"), 3)


@pytest.mark.parametrize(
    "content",
    ["The dogs barked\n\nI  work\n", "The\ndogs\nbarked\n\nI\nwork", "The X\ndogs NOUN\nbarked X\n\nI X\nwork X"],
)
def test_text_and_columns_are_told_apart(run, write, content):
    assert run("tag", "tagger.hmm", write(content)) == "The\tDET\ndogs\tNOUN\nbarked\tVERB\n\nI\tPRON\nwork\tVERB\n\n"


def test_sentences_of_two_words_are_text(run, write):
    assert run("tag", "tagger.hmm", write("I work\nI work")) == "I\tPRON\nwork\tVERB\n\n" * 2


def test_a_no_break_space_joins_only_digits(run, write):
    out = run("tag", "tagger.hmm", write("I\xa0bought 10\xa0000\xa0books"))
    assert [line.split("\t")[0] for line in out.strip().split("\n")] == ["I", "bought", "10\xa0000", "books"]


def test_a_wider_table_is_not_taken_for_text(run, write):
    assert "line 1" in run("tag", "tagger.hmm", write("I\tPRON\tO\nwork\tVERB\tO\n"), status=1)


def test_text_becomes_compressed_conllu_by_the_output_name(run, write, tmp_path):
    run("tag", "tagger.hmm", write("I work"), "-o", "out.conllu.gz")
    expected = "1|I|_|PRON|_|_|_|_|_|_\n2|work|_|VERB|_|_|_|_|_|_\n\n".replace("|", "\t")
    assert gzip.decompress((tmp_path / "out.conllu.gz").read_bytes()).decode() == expected


def test_probabilities_get_a_column_or_join_misc(run, write, tagger):
    chance = tagger.probabilities(["I", "work"])[1]["VERB"]
    assert f"work\tVERB\t{chance:.4f}\n" in run("tag", "tagger.hmm", write("I work"), "--probabilities")
    out = run("tag", "tagger.hmm", write(CONLLU), "--probabilities")
    assert "SpaceAfter=No|TagProb=" in out
    assert run("tag", "tagger.hmm", write(out), "--probabilities") == out


def test_evaluate_prints_tables_or_json(run, write):
    file = write("The\tDET\ndogs\tX\nbarked\tVERB\nsadly\tADV\n")
    assert all(part in run("evaluate", "tagger.hmm", file) for part in ["75.00%", "66.67%", "100.00%", "dogs"])
    confusions = json.loads(run("evaluate", "tagger.hmm", file, "--json"))["confusions"]
    assert confusions == [{"expected": "X", "found": "NOUN", "words": 1, "examples": ["dogs"]}]


def test_an_output_never_replaces_the_corpus_or_the_tagger(run, write):
    assert "would be lost" in run("train", write(CONLLU), "-o", "data.txt", status=1)
    assert "would be lost" in run("tag", "tagger.hmm", "data.txt", "-o", "tagger.hmm", status=1)
    assert "would be lost" in run("tag", "tagger.hmm", "data.txt", "-o", "data.txt", status=1)
