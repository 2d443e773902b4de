"""Whole commands, from the start of the process to its end: seconds, and the most memory.

The targets: a FASTA file of 100 million bases to BED in under 10 s and 1.5 GB, and a CSV file of 10 million rows
to CSV within twice the time that Polars takes to read and write the same table.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BASES, ROWS, COLUMNS = 100_000_000, 10_000_000, 10_000
HMMLAB = [sys.executable, "-m", "hmmlab"]
POLARS = [sys.executable, "-c", "import sys, polars; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"]


def make_files():
    import numpy as np
    import polars as pl

    import hmmlab as hl

    compileall.compile_dir(Path(hl.__file__).parent, quiet=1)  # as installing does

    def two_states(stay, emissions):
        return hl.HMM(start=[0.5, 0.5], transitions=[[stay, 1 - stay], [1 - stay, stay]], emissions=emissions)

    probs = [[0.3, 0.2, 0.2, 0.3], [0.22, 0.28, 0.28, 0.22]]
    genome = two_states(0.9995, hl.Categorical(probs))
    hl.save(genome.replace(emissions=hl.Categorical(probs, symbols=list("ACGT"))), "genome.json")
    with Path("genome.fa").open("wb") as file:
        for record in range(4):
            bases = np.frombuffer(b"ACGT", np.uint8)[genome.sample(BASES // 4, seed=record).observations]
            bases[:50_000] = ord("N")
            bases[1_000_000:9_000_000] += 32  # soft-masked
            lines = np.column_stack([bases.reshape(-1, 50), np.full(BASES // 200, ord("\n"), np.uint8)])
            file.write(b">chr%d\n%s" % (record + 1, lines.tobytes()))

    weather = hl.Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], symbols=["sunny", "cloudy", "rainy"])
    both = two_states(0.95, hl.Independent({"weather": weather, "temp": hl.Gaussian([8, 1], [16, 16])}))
    hl.save(two_states(0.95, weather).replace(columns=["weather"]), "symbols.json")
    hl.save(two_states(0.95, both.emissions.families["temp"]).replace(columns=["temp"]), "numbers.json")
    drawn, row = both.sample(ROWS, seed=0).observations, np.arange(ROWS)
    columns = {
        "id": row // 1000,
        "day": row % 1000,
        "weather": drawn["weather"].tolist(),
        "temp": drawn["temp"].round(2),
    }
    pl.DataFrame(columns).write_csv("large.csv")
    pl.DataFrame(columns).head(100).write_csv("small.csv")
    pl.DataFrame(columns).head(ROWS // 4).with_columns(id=pl.format("user{}", pl.row_index() // 3)).write_csv(
        "short.csv"
    )

    names, rng = [f"c{i}" for i in range(COLUMNS)], np.random.default_rng(0)
    broad = hl.Gaussian(rng.normal(size=(2, COLUMNS)), np.ones((2, COLUMNS)))
    hl.save(two_states(0.95, broad).replace(columns=names), "columns.json")
    pl.DataFrame(rng.normal(size=(300, COLUMNS)).round(3), schema=names).write_csv("columns.csv")


def timed(arguments):
    """The seconds, CPU seconds and gigabytes of the better of two runs; the first may have to compile."""
    runs = []
    for _ in range(2):
        began = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(arguments)}")
        unit = 1 if sys.platform == "darwin" else 1024
        runs.append((time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9))
    return min(runs)


def main():
    # In a process of its own, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, __file__, "make"], check=True)
    print(f"{'command':<62}{'seconds':>9}{'CPU':>7}{'GB':>7}{'x Polars':>10}")

    def show(name, figures, ratio=""):
        print(f"{name:<62}{figures[0]:9.2f}{figures[1]:7.2f}{figures[2]:7.2f}{ratio:>10}", flush=True)

    show("Polars reads and writes large.csv", polars := timed([*POLARS, "large.csv", "out.csv"]))
    for line in [
        "decode symbols.json large.csv --by id -o out.csv",
        "decode numbers.json large.csv --by id -o out.csv",
        "decode numbers.json large.csv --by id --order day -o out.csv",
        "decode symbols.json short.csv --by id -o out.csv",
        "decode columns.json columns.csv -o out.csv",
        "decode genome.json genome.fa -o out.bed",
        "decode symbols.json small.csv -o out.csv",
        "--help",
    ]:
        figures = timed([*HMMLAB, *line.split()])
        show(line, figures, f"{figures[0] / polars[0]:.2f}" if "large" in line else "")


if __name__ == "__main__":
    if sys.argv[1:] == ["make"]:
        make_files()
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            main()
