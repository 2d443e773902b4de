"""A module for each command, named after it and found by `hmmlab.cli.app`.

A module has a function `command`, or a list `subcommands` of functions and a docstring for their group.
The parameters are Typer's; one whose type is a dataclass, such as `DataOptions`, stands for all its fields.
Every module is imported for `hmmlab --help`, so each imports NumPy and the library inside its function.
"""
