"""`hmmlab show`."""

import hmmlab as hl
from hmmlab.cli.options import Json, ModelFile
from hmmlab.cli.output import print_json


def command(model_file: ModelFile, json: Json = False) -> None:
    """Print a model's start, transitions and emissions."""
    from hmmlab.io.model_file import to_dict

    model = hl.load(model_file)
    if json:
        print_json(to_dict(model))
    else:
        print(model)
