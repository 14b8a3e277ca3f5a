"""Read a JSON Lines file of tasks."""

import json
from pathlib import Path
from typing import Annotated

import msgspec

from pipeline.errors import UserError

LARGEST_FILE = 500 << 20

# Each of these becomes part of a path or a git command.
_NAME = r"\w[\w.-]{0,200}"
InstanceId = Annotated[str, msgspec.Meta(pattern=rf"\A{_NAME}\Z")]
RepoName = Annotated[str, msgspec.Meta(pattern=rf"\A{_NAME}/{_NAME}\Z")]
CommitId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{7,64}\Z")]
Filled = Annotated[str, msgspec.Meta(pattern=r"\S")]


class BenchmarkTask(msgspec.Struct, frozen=True):
    """The columns that Frankie uses. `hints_text` is not one, as it often gives the fix away."""

    instance_id: InstanceId
    repo: RepoName
    base_commit: CommitId
    problem_statement: Filled
    patch: Filled
    test_patch: Filled
    fail_to_pass: list[str] | str = msgspec.field(name="FAIL_TO_PASS", default_factory=list)

    def __post_init__(self) -> None:
        self.failing_tests()  # So that a row with a broken list is refused as it is read.

    def failing_tests(self) -> list[str]:
        """The published data sets hold this list as JSON inside a string."""
        if isinstance(self.fail_to_pass, list):
            return self.fail_to_pass
        try:
            return msgspec.convert(json.loads(self.fail_to_pass or "[]"), list[str])
        except (ValueError, msgspec.ValidationError):
            raise ValueError("FAIL_TO_PASS should be a list of test names") from None


def read_tasks(file: Path) -> list[BenchmarkTask]:
    """Every row, or a `UserError` that names the first bad line."""
    if file.stat().st_size > LARGEST_FILE:
        raise UserError(f"{file} is larger than {LARGEST_FILE >> 20} MB. Split it.")
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not JSON Lines in UTF-8. Export the data set so.") from error

    tasks: dict[str, BenchmarkTask] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            task = msgspec.json.decode(line, type=BenchmarkTask)
        except msgspec.DecodeError as error:
            raise UserError(f"Line {number} of {file} is not a task: {error}.") from error
        if task.instance_id in tasks:
            raise UserError(f"Line {number} of {file} repeats {task.instance_id}.")
        tasks[task.instance_id] = task

    if not tasks:
        raise UserError(f"{file} holds no task.")
    return list(tasks.values())
