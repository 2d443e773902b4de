"""A damaged file is read, or refused with an error that names it."""

import gzip
import io
import random

import polars as pl
import pytest

import hmmlab as hl

TABLE = pl.DataFrame({"id": [1, 1, 2, 2] * 3, "seen": ["none", "umbrella", "none"] * 4})


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.filterwarnings("ignore::hmmlab.DataWarning")
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_damage_never_escapes_as_another_error(name, tmp_path):
    whole = saved({"parquet": TABLE.write_parquet, "xlsx": TABLE.write_excel}.get(name[2:], TABLE.write_csv))
    whole, rng, refusals = gzip.compress(whole) if name.endswith("gz") else whole, random.Random(0), []
    for _ in range(60):
        content, at = bytearray(whole), rng.randrange(len(whole))
        content[at : at + rng.choice([0, 1, 1, 9])] = rng.randbytes(1)
        (tmp_path / name).write_bytes(content)
        try:
            hl.read(tmp_path / name, by="id", column="seen")
        except hl.InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(name in refusal for refusal in refusals)
