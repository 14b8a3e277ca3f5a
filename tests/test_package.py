"""What is installed, and what things are called."""

import ast
import os
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("app", "evals", "guardrails", "handlers", "pipeline")


@pytest.mark.slow
def test_the_wheel_installs_one_name_and_runs_beside_a_repositorys_own_packages(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    theirs = tmp_path / "theirs"
    for package in PACKAGES:
        (theirs / package).mkdir(parents=True)
        (theirs / package / "__init__.py").write_text("raise SystemExit('the wrong package')")

    program = "import frankie, sys; sys.argv = ['frankie', '--help']; frankie.main()"
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f".:{site}"}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=theirs, env=env, capture_output=True, text=True
    )

    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["frankie"]
    assert (done.returncode, done.stderr) == (0, "")
    assert "demo" in done.stdout


def source_files():
    for package in PACKAGES:
        for file in (ROOT / package).rglob("*.py"):
            path = file.relative_to(ROOT).as_posix()
            if not path.startswith(("evals/cases/", "evals/demo/repo/")):
                yield path, ast.parse(file.read_text())


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for path, module in source_files():
        for node in module.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path)

    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
