"""Runs every example in the README and the manual.

A page's `python` blocks, and the `$ ` lines of its `console` blocks, run in order in an empty folder with a
copy of examples/. A block that needs the user's own files, or a GPU, has `<!-- not run: why -->` above it.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run[^\n]*\n+)?^```(python|console)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if BLOCK.search(page.read_text())
]


def command(line, monkeypatch):
    program, *arguments = shlex.split(line, comments=True)
    if program != "hmmlab" or {"|", ">", "<"} & set(arguments):
        import os
        import subprocess

        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True, env=os.environ | {"PATH": path})
        return
    from hmmlab.cli import main

    monkeypatch.setattr(sys, "argv", [program, *arguments])
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for skipped, language, code in BLOCK.findall(page.read_text()):
        if skipped:
            continue
        if language == "python":
            try:
                exec(compile(code, str(page), "exec"), names)
            except ModuleNotFoundError as error:
                if "hmmlab[" not in str(error):
                    raise
                pytest.skip(str(error))
        else:
            for line in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
                command(line, monkeypatch)
