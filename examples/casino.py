"""The dishonest casino: roll its dice, learn its secret from the rolls alone, and catch it cheating."""

from pathlib import Path

import hmmlab as hl
from hmmlab.report import write_report

casino = hl.load(Path(__file__).with_name("casino.json"))
night = casino.sample(20_000, seed=0)
rolls = night.observations
print("A casino sometimes swaps its fair die for a loaded one. This is what 20,000 of its rolls give away.\n")

# A fit sorts its states by their mean roll, so the die that favours six comes second.
fit = hl.fit(rolls, states=["fair", "loaded"])
print(fit)

path = fit.model.viterbi(rolls)
print("\nThe first rolls, with an L where the die is loaded:")
for first in range(0, 210, 70):
    at = slice(first, first + 70)
    print("\n  rolls    " + "".join(map(str, rolls[at])))
    for name, states in [("truth", night.states), ("decoded", path.states)]:
        print(f"  {name:9}" + "".join(".L"[state] for state in states[at]))
print(f"\nThe best path has the right die for {(path.states == night.states).mean():.1%} of all the rolls.")

report = Path("build/casino.html")
report.parent.mkdir(exist_ok=True)
write_report(report, fit, rolls[:600], title="The dishonest casino: its first 600 rolls")
print(f"The report is in {report}.")
