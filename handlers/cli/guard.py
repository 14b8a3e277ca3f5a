"""`frankie guard`: the test-integrity check alone."""

import gc
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from app.git.plumbing import GitError, TreeFiles, git, read_changes
from guardrails.integrity import inspect
from guardrails.verdict import Verdict
from pipeline.errors import UserError


def guard(base: str, head: str, json: bool = False) -> None:
    """Refuse the change from commit BASE to commit HEAD if it weakens the tests or what runs them."""
    gc.disable()  # The syntax trees live until the program ends, so collecting only costs time.
    here = Path.cwd()
    try:
        before, after = _trees(here, base, head)
        verdict = inspect(read_changes(here, before, after), TreeFiles(here, before))
    except GitError as error:
        if "not a git repository" in str(error):
            raise UserError(f"{here} is not in a git repository.") from error
        raise UserError(f"git could not read the change: {error}") from error
    # A path need not be valid UTF-8.
    print((_as_json(verdict) if json else _as_text(verdict)).encode(errors="replace").decode())
    gc.freeze()  # Or the interpreter would collect them on its way out.
    sys.exit(1 if verdict.findings else 0)


def _trees(folder: Path, *revisions: str) -> Iterator[str]:
    asked = "".join(f"{' '.join(revision.splitlines())}^{{tree}}\n" for revision in revisions)
    answers = git(
        folder, "cat-file", "--batch-check=%(objectname)", stdin=os.fsencode(asked)
    ).splitlines()
    for revision, answer in zip(revisions, answers, strict=True):
        if not answer.isalnum():
            raise UserError(f"{revision!r} is not a commit of this repository.")
        yield answer.decode()


def _as_json(verdict: Verdict) -> str:
    from json import dumps

    findings = [{"id": finding.id, **asdict(finding)} for finding in verdict.findings]
    return dumps({"allowed": not findings, **asdict(verdict), "findings": findings}, indent=2)


def _as_text(verdict: Verdict) -> str:
    count = len(verdict.findings)
    return "\n".join(
        [
            *map(str, verdict.findings),
            *(f"changed {test.path}::{test.name}: {test.change}" for test in verdict.changed_tests),
            *(f"file-level rules only: {path}" for path in verdict.unread),
            f"Refused: {count} finding{'s' * (count > 1)}." if count else "Allowed.",
        ]
    )
