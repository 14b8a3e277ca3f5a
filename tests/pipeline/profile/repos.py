"""Small repositories, written inline."""

import json
from textwrap import dedent

from pipeline.profile.detect import profile
from pipeline.profile.model import Profile, RepoStep

WORKFLOW = ".github/workflows/ci.yml"
PYPROJECT = '[project]\nname = "cart"\nversion = "1"\ndependencies = ["attrs"]\n'


def as_bytes(files: dict[str, str]) -> dict[str, bytes]:
    return {path: dedent(text).lstrip("\n").encode() for path, text in files.items()}


def profile_of(files: dict[str, str]) -> Profile:
    return profile(as_bytes(files))


def commands(steps: tuple[RepoStep, ...]) -> list[str]:
    return [step.command for step in steps]


def checks(files: dict[str, str]) -> list[str]:
    return [f"{kind}: {step.command}" for kind, step in profile_of(files).checks()]


def workflow(
    *steps: str | dict[str, object], on: object = "pull_request", **job: object
) -> dict[str, str]:
    listed = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {
        WORKFLOW: json.dumps(
            {"on": on, "jobs": {"ci": {"runs-on": "ubuntu-latest", "steps": listed, **job}}}
        )
    }


def package(scripts: dict[str, str], **more: object) -> str:
    return json.dumps({"scripts": scripts, "devDependencies": {"eslint": "9"}, **more})
