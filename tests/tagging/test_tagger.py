import copy
import itertools
import pickle
import random
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmlab as hl
from hmmlab.tagging import Confusion

FLIGHT = ["I", "should", "book", "my", "flight", "to", "Paris"]
READING = ["I", "am", "reading", "an", "interesting", "book"]


def test_book_is_a_verb_or_a_noun_by_its_context(tagger):
    assert tagger.tag(FLIGHT) == ["PRON", "AUX", "VERB", "PRON", "NOUN", "ADP", "PROPN"]
    assert tagger.tag(READING) == ["PRON", "AUX", "VERB", "DET", "ADJ", "NOUN"]


@pytest.mark.parametrize(("column", "least", "book"), [("upos", 0.948, "VERB NOUN"), ("xpos", 0.942, "VB NN")])
def test_accuracy_on_the_english_web_treebank(data, column, least, book):
    tagger = hl.Tagger.train(data / "pos/en_ewt-ud-train.conllu.gz", column=column)
    result = tagger.evaluate(data / "pos/en_ewt-ud-dev.conllu.gz")
    assert result.words == 25_147
    assert result.accuracy >= least
    assert [tagger.tag(FLIGHT)[2], tagger.tag(READING)[-1]] == book.split()


def test_the_tag_two_words_back_decides():
    tagger = hl.Tagger.train([[("a", "A"), ("m", "M"), ("x", "AFTER A")], [("b", "B"), ("m", "M"), ("x", "AFTER B")]])
    assert [tagger.tag([first, "m", "x"])[-1] for first in "ab"] == ["AFTER A", "AFTER B"]


def test_unknown_words_are_tagged_by_their_spelling(tagger):
    words = ["Helga", "bravely", "jumped", "1234", "fences", "."]
    assert tagger.tag(words) == ["PROPN", "ADV", "VERB", "NUM", "NOUN", "PUNCT"]


def stems(letters, count, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=5)) for _ in range(count)]


@pytest.mark.parametrize(
    "letters", ["אבגדהוזחטי", "一二三四五六七八九十", "абвгдежзик", "".join(map(chr, range(0x20000, 0x2000A)))]
)
@pytest.mark.parametrize("pattern", ["{stem}{affix}", "{affix}{stem}"])
def test_prefixes_and_suffixes_are_learned_in_any_script(letters, pattern):
    def words(seed):
        affixes = itertools.cycle([letters[:2], letters[2:4], letters[4:6]])
        pairs = zip(stems(letters, 300, seed), affixes, strict=False)
        return [[(pattern.format(stem=stem, affix=affix), affix)] for stem, affix in pairs]

    assert hl.Tagger.train(words(0)).evaluate(words(1)).unknown_accuracy == 1


def test_a_word_is_known_by_its_other_cases():
    words = stems("αβγδεζηθικ", 400, 0)
    labelled = [(word, "AB"[i % 2]) for i, word in enumerate(words)]
    capitals = [[(word.capitalize(), tag)] for word, tag in labelled]
    assert hl.Tagger.train([[pair] for pair in labelled] + capitals[:300]).evaluate(capitals[300:]).accuracy > 0.95


def test_accents_may_be_composed_or_not():
    tagger = hl.Tagger.train([[("été", "A")], [("ete", "B")], [(unicodedata.normalize("NFD", "ôté"), "C")]])
    result = tagger.evaluate([[(unicodedata.normalize("NFD", "été"), "A")], [("ôté", "C")]])
    assert (result.accuracy, result.unknown_words) == (1, 0)


def test_two_thousand_tags_take_little_memory(tmp_path):
    endings = ["".join(letters) for letters in itertools.product("abcdefghijklm", repeat=3)][:2000]

    def sentences(seed):
        words = [(stem + end, end) for stem, end in zip(stems("nopqrstu", 16_000, seed), itertools.cycle(endings))]
        random.Random(seed).shuffle(words)
        return [words[i : i + 10] for i in range(0, len(words), 10)]

    tagger = hl.Tagger.train(sentences(0))
    tagger.save(tmp_path / "big.hmm")
    assert (tmp_path / "big.hmm").stat().st_size < 10e6
    assert tagger.evaluate([sentence[:1] for sentence in sentences(1)]).unknown_accuracy > 0.95


@given(st.lists(st.lists(st.text(st.characters()) | st.sampled_from(["", "\0", "\ud800", "book", "the"]), max_size=6)))
def test_any_strings_get_the_same_tags_alone_or_together(tagger, sentences):
    alone = [tagger.tag(words) for words in sentences]
    assert tagger.tag_many(sentences) == alone
    assert list(map(len, alone)) == list(map(len, sentences))
    assert set().union(*alone) <= set(tagger.tags)


def test_batches_and_threads_change_nothing(tagger):
    rng = random.Random(0)
    sentences = [rng.choices([*FLIGHT, *READING, "zips"], k=rng.choice([0, 1, 7, 30])) for _ in range(2000)]
    for threads in (1, 3):
        with hl.using(threads=threads):
            assert tagger.tag_many(sentences) == [tagger.tag(words) for words in sentences]


def test_a_very_long_sentence_does_not_underflow(tagger):
    words = [*READING, "."] * 3000
    assert tagger.tag(words) == tagger.tag(words[:7]) * 3000
    assert all(sum(row.values()) == pytest.approx(1) for row in tagger.probabilities(words))


def test_probabilities_come_likeliest_first(tagger):
    rows = tagger.probabilities(FLIGHT)
    assert [next(iter(row)) for row in rows] == tagger.tag(FLIGHT)
    assert all(list(row.values()) == sorted(row.values(), reverse=True) for row in rows)
    assert tagger.probabilities([]) == []


def test_tuples_arrays_and_iterators_are_lists_too(tagger, corpus):
    assert tagger.tag_many(iter([tuple(FLIGHT), np.array(FLIGHT), iter(FLIGHT)])) == [tagger.tag(FLIGHT)] * 3
    twin = hl.Tagger.train(np.array(sentence) for sentence in [*corpus, []])
    assert twin.probabilities(FLIGHT) == tagger.probabilities(FLIGHT)


def test_one_word_is_enough_to_train_on():
    assert hl.Tagger.train([[("a", "X")]]).tag(["A", "b", "a"]) == ["X"] * 3


def test_copies_tag_alike(tagger):
    for twin in (pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger)):
        assert twin.probabilities(FLIGHT) == tagger.probabilities(FLIGHT)


def test_evaluation_counts_known_and_unknown_words_and_confusions():
    tagger = hl.Tagger.train([[("cat", "N")], [("runs", "V")]] * 5)
    result = tagger.evaluate([[("cat", "N")], [("cat", "V")], [("cat", "V")], [("runs", "NEW")], [("Cat", "N")]])
    assert (result.words, result.unknown_words) == (5, 1)
    assert (result.accuracy, result.known_accuracy, result.unknown_accuracy) == (0.4, 0.25, 1)
    assert result.confusions == (Confusion("V", "N", 2, ("cat",)), Confusion("NEW", "V", 1, ("runs",)))
    assert "25.00%" in str(result)
    assert tagger.evaluate([[("cat", "N")]]).unknown_accuracy is None


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("tag", "I should book", "split the text into words"),
        ("tag", ["a", None], "word 1 must be a string, not None"),
        ("tag", [["a"], ["b"]], "tag_many"),
        ("tag_many", ["I", "should"], "sentence 0 must be a list of words"),
        ("tag_many", [["a"], ["b", 3]], "word 1 of sentence 1"),
        ("probabilities", [1], "word 0"),
        ("train", [[], []], "no tagged words"),
        ("train", [("is", "VB"), ("it", "PR")], "a single sentence goes in a list"),
        ("train", [[("a", "X")], [("b", "X"), ("c", None)]], "item 1 of sentence 1"),
        ("train", [[("a", "X", "Y")]], "two strings"),
        ("train", [[("a", str(i)) for i in range(40_000)]], "40,000 tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(tagger, method, argument, message):
    with pytest.raises(hl.InputError, match=message):
        getattr(tagger, method)(argument)


def test_a_long_sentence_of_unknown_words_takes_memory_for_the_cells_that_are_kept():
    # An unknown word may have any of 30 tags, which makes 900 cells; but the tags always come in one order.
    tagger = hl.Tagger.train([[(f"w{i}x", f"T{i % 30}") for i in range(3000)]] * 5)
    tagger.tag(["?"])
    tracemalloc.start()
    tags = tagger.tag(["?"] * 9000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tags == [f"T{i % 30}" for i in range(9000)] and peak < 60e6
