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
from handlers.terminal import printable
from pipeline.errors import UserError


def guard(base: str, head: str, json: bool = False) -> None:
    """Refuse the change from commit BASE to HEAD if it weakens the tests or what runs them."""
    gc.disable()  # The syntax trees live until the program ends, so collecting only costs time.
    here = Path.cwd()
    try:
        before, after = _trees(here, base, head)
        verdict = inspect(read_changes(here, before, after), TreeFiles(here, before))
    except GitError as error:
        if "not a git repository" in str(error):
            raise UserError(f"{here} is not in a git repository.") from error
        raise UserError(f"git could not read the change: {error}") from error
    report = _as_json(verdict) if json else _as_text(verdict)
    print(report.encode(errors="replace").decode())  # A path need not be valid UTF-8.
    gc.freeze()  # Or the interpreter would collect them on its way out.
    sys.exit(1 if verdict.findings else 0)


def _trees(folder: Path, *revisions: str) -> Iterator[str]:
    asked = "".join(f"{' '.join(revision.splitlines())}^{{tree}}\n" for revision in revisions)
    answers = git(folder, "cat-file", "--batch-check=%(objectname)", stdin=os.fsencode(asked))
    for revision, answer in zip(revisions, answers.splitlines(), strict=True):
        if not answer.isalnum():
            raise UserError(f"{revision!r} is not a commit of this repository.")
        yield answer.decode()


def _as_json(verdict: Verdict) -> str:
    from json import dumps

    report = {
        "allowed": not verdict.findings,
        "findings": [{"id": finding.id, **asdict(finding)} for finding in verdict.findings],
        "changed_tests": [asdict(test) for test in verdict.changed_tests],
        "unread": verdict.unread,
        "loosened": verdict.loosened,
        "unproven": [{"path": edit.path, "name": edit.name} for edit in verdict.unproven],
    }
    return dumps(report, indent=2)


def _as_text(verdict: Verdict) -> str:
    lines = [str(finding) for finding in verdict.findings]
    lines += [f"changed {test.path}::{test.name}: {test.change}" for test in verdict.changed_tests]
    lines += [f"file-level rules only: {path}" for path in verdict.unread]
    lines += [f"note: {line}" for line in verdict.loosened]
    count = len(verdict.findings)
    if count:
        lines.append(f"Refused: {count} {'finding' if count == 1 else 'findings'}.")
    else:
        lines.append("Allowed.")
    # A line break in a file's name could pass for a line of the report.
    return "\n".join(printable(line).replace("\n", " ") for line in lines)
