"""Pictures, with Matplotlib. Each function draws on `ax`, or on a new figure that suits it, and returns the axes."""

from hmmlab.extras import needing

with needing("plot"):
    from hmmlab.plot.chain import diagram
    from hmmlab.plot.fits import convergence, selection
    from hmmlab.plot.graph import dot
    from hmmlab.plot.grids import matrices
    from hmmlab.plot.lattice import trellis
    from hmmlab.plot.movie import animation
    from hmmlab.plot.style import colour
    from hmmlab.plot.timeline import posterior

__all__ = ["animation", "colour", "convergence", "diagram", "dot", "matrices", "posterior", "selection", "trellis"]
