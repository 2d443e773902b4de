"""The tagger beside NLTK's TnT on UD English EWT: accuracy, training time, and words a second.

    HMMLAB_DATA=folder python benchmarks/tagger.py [dev|test]

Every timing is the best of a few, with strings in and strings out. Each tags text that its tagger has never
seen: the tagger is newly trained and the strings are newly made, so no cache of words or of hashes is warm.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import hmmlab as hl
from hmmlab.tagging import read_tagged

ROUNDS = 3


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def train_tnt(sentences):
    from nltk.tag.tnt import TnT

    tagger = TnT(C=True)
    tagger.train(sentences)
    return tagger


def on_one_thread(tagger, text):
    with hl.using(threads=1):
        return tagger.tag_many(text)


WAYS = {
    "NLTK TnT, C=True": (train_tnt, lambda tagger, text: [[tag for _, tag in s] for s in tagger.tagdata(text)]),
    "tag": (hl.Tagger.train, lambda tagger, text: [tagger.tag(words) for words in text]),
    "tag_many, one thread": (hl.Tagger.train, on_one_thread),
    "tag_many": (hl.Tagger.train, hl.Tagger.tag_many),
}


def race(training, scored):
    text = pickle.dumps([[word for word, _ in sentence] for sentence in scored])
    expected = [tag for sentence in scored for _, tag in sentence]
    learning, tagging, accuracy = defaultdict(list), defaultdict(list), {}
    for _ in range(ROUNDS):
        for name, (train, tag) in WAYS.items():
            seconds, tagger = timed(train, training)
            learning[name].append(seconds)
            tag(tagger, [["."]])  # loads the compiled code
            seconds, tags = timed(tag, tagger, pickle.loads(text))
            tagging[name].append(seconds)
            accuracy[name] = sum(map(str.__eq__, (t for row in tags for t in row), expected)) / len(expected)
    for name in WAYS:
        seconds, ratio = min(tagging[name]), min(tagging["NLTK TnT, C=True"]) / min(tagging[name])
        speed = f"{len(expected) / seconds:16,.0f}{ratio:8.1f}"
        print(f"{name:22}{accuracy[name]:10.2%}{min(learning[name]):12.2f}{speed}")


def commands(training, scored):
    with tempfile.TemporaryDirectory() as folder:
        saved, output = Path(folder, "tagger.hmm"), Path(folder, "out.conllu")
        for name, arguments in {
            "train": ["train", training, "-o", saved],
            "tag, the scored set": ["tag", saved, scored, "-o", output],
            "tag, the training set": ["tag", saved, training, "-o", output],
            "evaluate": ["evaluate", saved, scored],
        }.items():
            command = [sys.executable, "-c", "from hmmlab.cli import main; main()", "tagger", *arguments]
            runs = [timed(lambda c=command: subprocess.run(c, check=True, capture_output=True))[0] for _ in range(2)]
            print(f"hmmlab tagger {name:22}{min(runs):6.2f} s")


def main(part="test"):
    if "HMMLAB_DATA" not in os.environ:
        print("skipped: HMMLAB_DATA does not name the folder of public data")
        return
    files = [Path(os.environ["HMMLAB_DATA"], f"pos/en_ewt-ud-{name}.conllu.gz") for name in ("train", part)]
    for column in ("upos", "xpos"):
        print(f"{column.upper() + ', ' + part:22}{'accuracy':>10}{'training s':>12}{'words a second':>16}{'x TnT':>8}")
        race(*(read_tagged(file, column=column) for file in files))
        print()
    commands(*files)


if __name__ == "__main__":
    main(*sys.argv[1:])
