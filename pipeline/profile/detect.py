"""Find a repository's commands in its files. Nothing is run and no model is asked."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pipeline import repo_settings
from pipeline.profile.model import CHECK_KINDS, Profile, RepoStep

Found = Iterator[tuple[str, RepoStep]]

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|[^/]*requirements[^/]*\.txt|(uv|poetry|yarn)\.lock"
    r"|package(-lock)?\.json|pnpm-lock\.yaml)$"
)


def is_manifest(path: str) -> bool:
    """Whether a change to this file can change what set-up installs."""
    return bool(_MANIFEST.search(path))


def profile(files: Mapping[str, bytes]) -> Profile:
    found = [*_python(files), *_node(files)]
    settings = repo_settings.read_repo_settings(files.get(repo_settings.PATH))
    steps: dict[str, Any] = {}
    for kind in ("setup", *CHECK_KINDS, "services"):
        steps[kind] = tuple(step for of, step in found if of == kind)
        if (stated := getattr(settings, kind)) is not None:
            steps[kind] = tuple(RepoStep(source=repo_settings.PATH, **one.model_dump()) for one in stated)
    return replace(Profile(**steps), has_ci=any(path.startswith(".github/workflows/") for path in files))


def _python(files: Mapping[str, bytes]) -> Found:
    project = tomllib.loads(files.get("pyproject.toml", b"").decode())
    manifest = "pyproject.toml" if "build-system" in project or "project" in project else "setup.py"
    if manifest in files:
        yield "setup", RepoStep("uv pip install -e . pytest", source=manifest)
        yield "test", RepoStep("python -m pytest", source=manifest)
    elif tests := [path for path in files if re.search(r"(^|/)test[^/]*\.py$", path)]:
        yield "test", RepoStep("python -m unittest discover", source=tests[0])


def _node(files: Mapping[str, bytes]) -> Found:
    if "package.json" in files:
        scripts = json.loads(files["package.json"]).get("scripts", {})
        yield "setup", RepoStep("npm ci" if "package-lock.json" in files else "npm install", source="package.json")
        yield from (
            (kind, RepoStep(f"npm run {kind}", source="package.json")) for kind in CHECK_KINDS if kind in scripts
        )
