import gzip

import numpy as np
import pytest

import hmmlab as hl
from hmmlab.io.sources import DataWarning
from hmmlab.io.text import read_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*several records")


def lists(data):
    return [own.tolist() for own in data]


def spelt(data):
    return ["".join(letter or "_" for letter in own) for own in data]


@pytest.mark.parametrize("text", ["À É À É\n", "☀ ☂ ☀\n", "!?#$%^&*\n", "é\nè\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_a_code_page(file, text, encoding):
    assert read_text(file(text.replace("\n", "\r\n").encode(encoding))) == text


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a b a\n\n b\tb  \n", {}, [["a", "b", "a"], ["b", "b"]]),
        ("a\tb\ta\nb\tb\ta\n", {}, [["a", "b", "a"], ["b", "b", "a"]]),
        ("a\nb\n\na", {}, [["a", "b", "a"]]),
        ("count\n1\n20\n", {}, [[1, 20]]),
        ("1,5\n2,25\n", {"emissions": "gaussian"}, [[1.5, 2.25]]),
        ("ab é\r\nba\r\n", {"chars": True}, [["a", "b", " ", "é"], ["b", "a"]]),
        ("316\n66\n", {"chars": True}, [[3, 1, 6], [6, 6]]),
        ("H\nT\n", {"chars": True}, [["H", "T"]]),
        ("H,T,H\nT,T\n", {"separator": ","}, [["H", "T", "H"], ["T", "T"]]),
        ("a n/a a\n", {}, [["a", None, "a"]]),
    ],
)
def test_text_has_a_sequence_on_each_line_or_else_a_step(file, text, options, expected):
    assert lists(hl.read(file(text, "data.txt"), **options)) == expected


def test_a_table_is_known_by_its_header_whatever_its_name(file):
    data = hl.read(
        file(gzip.compress(b"cell\tchr1\nA\tB\tC\n0\t1\t0\n1\t1\t0\n"), "marks.txt.gz"), emissions="bernoulli"
    )
    assert (data.values.names, np.asarray(data).tolist()) == (("A", "B", "C"), [[0, 1, 0], [1, 1, 0]])


def test_commas_and_headers_do_not_quietly_become_symbols(file):
    with pytest.raises(hl.InputError, match='separator=","'):
        hl.read(file("H,T,H\nT,T\n", "data.txt"))
    with pytest.warns(DataWarning, match="line 1: 'weather'"):
        hl.read(path := file("weather\nsun\nrain\nsun\nrain\n", "data.txt"))
    assert lists(hl.read(path, header=True)) == [["sun", "rain"] * 2]


def test_a_model_of_vectors_reads_a_step_from_each_line(file):
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Poisson([[1, 2]]))
    assert lists(hl.read(file("1 2\n3 4\n", "data.txt"), model=model)) == [[[1, 2], [3, 4]]]
    with pytest.raises(hl.InputError, match="line 2: an observation is 2 numbers, not 1"):
        hl.read(file("1 2\n3\n", "data.txt"), model=model)


def test_bases_are_folded_and_ambiguous_ones_are_missing(file):
    data = hl.read(file(">één first\r\nACgt\r\n\r\nNRa\r\n>empty\n>two\nTT-A\n", "data"))
    assert (data.names, spelt(data)) == (["één", "empty", "two"], ["ACGT__A", "", "TT_A"])


def test_n_is_a_residue_of_a_protein(file):
    assert spelt(hl.read(file(">p\nMKNNLVEx*\n", "p.fa"))) == ["MKNNLVE_*"]
    assert spelt(hl.read(file(">p\nGANNAT\n", "p.fa"), alphabet="protein")) == ["GANNAT"]


def test_letters_take_the_spelling_of_the_model(file):
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical([[0.25] * 4], symbols=list("acgt")))
    assert spelt(hl.read(file(">rna\nACGUN\n", "r.fa"), model=model)) == ["acgt_"]


def test_fastq(file):
    data = hl.read(file(gzip.compress(b"@r1 x\nACGN\n+\n@III\n@r2\nTT\n+\n>+\n\n"), "reads"))
    assert (data.names, spelt(data)) == (["r1", "r2"], ["ACG_", "TT"])


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("A title\n>x\nACGT\n", "x.fa", "line 1: not plain FASTA"),
        (">x\nACGT\n;a comment\nACGT\n", "x.fa", "line 3: ';'.*no comments"),
        (">x\nACGT\n61 ACGT\n", "x.fa", "line 3: '6' is not a letter"),
        (">x\n" + "ACGT" * 10 + "\nACET\n", "x.fa", "line 3: 'E' is not a base"),
        ("@x\nACGT\n+\nII\n", "x.fq", "line 4: not plain FASTQ"),
        ("", "x.fa", "empty"),
    ],
)
def test_what_is_not_plain_fasta_is_refused_with_its_line(file, text, name, cause):
    with pytest.raises(hl.InputError, match=f"{name}.*{cause}"):
        hl.read(file(text, name))


def test_the_public_fasta_files(data):
    for path in sorted((data / "formats" / "fasta").iterdir()):
        if path.name in ("aster_blast.pro", "aster_pearson.pro"):
            with pytest.raises(hl.InputError, match=r"line \d"):
                hl.read(path)
            continue
        records = ("\n" + read_text(path)).split("\n>")[1:]
        letters = "".join("".join(record.split("\n")[1:]) for record in records).upper()
        known = "ACDEFGHIKLMNPQRSTVWY" if "L" in letters else "ACGT"
        assert "".join(spelt(hl.read(path))) == "".join(c if c in known else "_" for c in letters), path.name


def test_comments_above_text_are_skipped_unless_the_mark_is_a_symbol(file):
    assert lists(hl.read(file("# from Monday\n1 2\n3\n", "a.txt"))) == [[1, 2], [3]]
    assert lists(hl.read(file("# o o\no # #\n", "a.txt"))) == [["#", "o", "o"], ["o", "#", "#"]]


def test_a_matrix_of_numbers_is_not_guessed_to_be_sequences(file):
    np.savetxt(path := file("", "a.txt"), x := np.arange(10).reshape(5, 2) ** 2 / 4)
    with pytest.raises(hl.InputError, match="every line has 2 numbers"):
        hl.read(path, emissions="gaussian")
    assert lists(hl.read(path, emissions="gaussian", format="text")) == x.tolist()
    assert lists(hl.read(path, emissions="gaussian", format="csv", separator="space")) == [x.tolist()]


@pytest.mark.parametrize(("name", "text"), [("magician", "HHT\nTH\nH\n"), ("casino", "31666\n")])
def test_runs_of_a_models_letters_ask_for_chars(file, examples, name, text):
    with pytest.raises(hl.InputError, match=r"line 1: .* give chars=True"):
        hl.read(file(text, "a.txt"), model=hl.load(examples / f"{name}.json"))
