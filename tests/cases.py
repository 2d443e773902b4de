"""Models and sequences whose answers are known from 60-digit arithmetic."""

import json
from pathlib import Path
from typing import NamedTuple

import hmmlab as hl
from hmmlab.io.model_file import from_dict


class Case(NamedTuple):
    model: hl.HMM
    x: list
    expected: dict


def expand(runs):
    return [item for pattern, times in runs for item in pattern * times]


CASES = {
    case["name"]: Case(from_dict(case["model"]), expand(case["data"]), case["expected"])
    for case in json.loads((Path(__file__).parent / "fixtures/known-answers.json").read_text())
}
POSSIBLE = [name for name, case in CASES.items() if "impossible_at" not in case.expected]
