"""`python -m hmmlab` is the `hmmlab` command."""

from hmmlab.cli import main

main()
