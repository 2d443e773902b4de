"""`hmmlab show`."""

import hmmlab as hl
from hmmlab.cli.options import Json, ModelFile


def command(model: ModelFile, json: Json = False) -> None:
    """Print a model's start, transitions and emissions."""
    from json import dumps

    from hmmlab.io.model_file import to_dict

    loaded = hl.load(model)
    print(dumps(to_dict(loaded)) if json else loaded)
