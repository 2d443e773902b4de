"""Draws casino.png. Run it from the repository's root."""

from matplotlib.figure import Figure

import hmmlab as hl

casino = hl.load("examples/casino.json")
figure = Figure((10, 2.9), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[1, 2.3])
hl.plot.diagram(casino, left)
hl.plot.posterior(casino, casino.sample(200, seed=0).observations, right)
figure.savefig("docs/images/casino.png", dpi=110)
