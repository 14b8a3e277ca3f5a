"""Which workflows a push starts, and what their jobs run."""

from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import yaml


@dataclass(frozen=True)
class StartedWorkflow:
    name: str
    scripts: dict[str, str]  # By the job's name.
    event: str = "pull_request"


def started_by_push(path: str, text: str, changed: list[str]) -> StartedWorkflow | None:
    """The workflow in this file, unless it is invalid or filters out the `changed` paths."""
    with suppress(yaml.YAMLError, LookupError, TypeError, AttributeError):
        workflow = yaml.safe_load(text)
        name = workflow.get("name", path)
        scripts = {job.get("name", id): _script(job) for id, job in workflow["jobs"].items()}
        triggers = workflow.get(True)  # YAML 1.1 reads the key `on` as a boolean.
        if not isinstance(triggers, dict) or "push" not in triggers or "pull_request" in triggers:
            return StartedWorkflow(name, scripts)
        if any(_passes(triggers["push"] or {}, file) for file in changed):
            return StartedWorkflow(name, scripts, "push")
    return None


def _passes(push: dict[str, Any], path: str) -> bool:
    """Whether a path passes the filters of a `push`, which see only that one push's files."""
    if _matches(path, push.get("paths-ignore", [])):
        return False
    return "paths" not in push or _matches(path, push["paths"])


def _matches(path: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(path, pattern.replace("**/", "*")) for pattern in patterns)


def _script(job: dict[str, Any]) -> str:
    """The job's `run` steps as one script. A job of actions alone passes."""
    steps = [f"({step['run']}\n)" for step in job.get("steps", ()) if "run" in step]
    return "\n".join(steps) or "true"
