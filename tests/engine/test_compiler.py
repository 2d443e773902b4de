"""Kernels in fresh processes: the disk cache, other processors, and missing libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hmmlab

MAGICIAN = """
import hmmlab as hl
model = hl.HMM(start=[.8, .2], transitions=[[.1, .9], [.9, .1]], emissions=hl.Categorical([[.7, .3], [.4, .6]]))
print(round(model.log_likelihood([0, 0, 1]), 9))
"""
ANSWER = "-2.131526728"


def start(code, **env):
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | env, stdout=subprocess.PIPE, text=True)


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return text


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with no cache, and the environment that uses it."""
    shutil.copytree(Path(hmmlab.__file__).parent, tmp_path / "hmmlab", ignore=shutil.ignore_patterns("__pycache__"))
    return {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}


def test_processes_share_a_cold_cache_which_survives_damage_and_sees_edits(installed, tmp_path):
    assert [output(p).strip() for p in [start(MAGICIAN, **installed) for _ in range(3)]] == [ANSWER] * 3
    warm = output(start(MAGICIAN, **installed, NUMBA_DEBUG_CACHE="1"))
    assert ("data loaded" in warm, "data saved" in warm, warm.split()[-1]) == (True, False, ANSWER)
    for path in (tmp_path / "cache").rglob("*.nbi"):
        path.write_bytes(path.read_bytes()[:20])
    assert output(start(MAGICIAN, **installed)).strip() == ANSWER
    source = tmp_path / "hmmlab/engine/cpu/numbers.py"
    source.write_text(
        source.read_text().replace("return Wide.of(self.value).log()", "return Wide.of(self.value).log() + 1")
    )
    assert output(start(MAGICIAN, **installed)).strip() == "-1.131526728"


def test_a_read_only_install_with_only_numpy_scipy_and_numba_works(installed, tmp_path):
    blocked = tmp_path / "blocked"  # a file where a folder is needed stops even the superuser
    for path in [blocked, *(folder.parent / "__pycache__" for folder in tmp_path.rglob("__init__.py"))]:
        path.touch()
    env = installed | dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "cache"))
    absent = "import sys; sys.modules.update(dict.fromkeys('narwhals msgspec rich typer matplotlib'.split()))"
    assert output(start(absent + MAGICIAN, **env)).strip() == ANSWER
    assert not list(tmp_path.rglob("*.nbi"))


def test_importing_hmmlab_imports_nothing_heavy():
    assert output(start("import sys, hmmlab; print({'numpy', 'numba'} & set(sys.modules))")).strip() == "set()"


@pytest.mark.parametrize(("cpu", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma"), ("wide tiles", None)])
def test_kernels_are_right_on_other_processors(cpu, features):
    from hmmlab.engine.compiler import features as host

    if cpu == "haswell" and "+avx2" not in host():
        pytest.skip("this processor cannot run AVX2")
    code = f"""
import sys
sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parents[1])]}
if {features is None}:  # the tile shapes of AVX-512, on whatever this processor has
    from hmmlab.engine import compiler
    compiler.features = lambda: "+avx512f"
from test_recursions import check, random_problem
check(random_problem(23, [5, 40, 9], 0, "plain"))
check(random_problem(4, [300] * 60, 0, "plain"))  # kernels for one size
"""
    output(start(code, **{} if features is None else {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}))
