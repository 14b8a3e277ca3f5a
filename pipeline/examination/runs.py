"""Store the examiner's files, and run them on the base and on a change."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import msgspec

from pipeline.examination.grading import ExamRun
from pipeline.hashing import digest
from pipeline.stages.context import Context
from pipeline.verification.given_tests import GivenTestResults, run_test_files
from pipeline.verification.tree_checks import TreeChecks


async def store_files(context: Context, files: Mapping[str, str]) -> str:
    """Return the name to load them by, which is empty if there are none."""
    if not files:
        return ""
    encoded = msgspec.json.encode(files, order="sorted")
    name = f"exam/{digest(encoded)}"
    await context.put(name, encoded)
    return name


async def load_files(context: Context, name: str) -> dict[str, str]:
    if not name:
        return {}
    return msgspec.json.decode(await context.get(name) or b"", type=dict[str, str])


def as_bytes(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}


def on_base(checks: TreeChecks, base: str) -> TreeChecks:
    """The same commands on the base, in an environment with nothing of the change."""
    run = checks.context.run
    from_base = replace(run, work=replace(run.work, origin=base))
    return replace(checks, context=replace(checks.context, run=from_base), tree=base)


async def run_on_base(base: TreeChecks, files: Mapping[str, str]) -> ExamRun:
    """The result is kept, as every later run on a change is held against it."""
    name = f"exam-on-base/{digest(base.tree, base.profile, sorted(files.items()))}"
    kept = await base.context.get(name)
    if kept:
        return ExamRun(files, msgspec.json.decode(kept, type=GivenTestResults))
    ran = await run_test_files(base, as_bytes(files), configured_as=base.tree)
    await base.context.put(name, msgspec.json.encode(ran))
    return ExamRun(files, ran)


async def run_on_change(change: TreeChecks, base: str, files: Mapping[str, str]) -> ExamRun:
    """The change's own tests, fixtures and runners' settings have no part in the run."""
    return ExamRun(files, await run_test_files(change, as_bytes(files), configured_as=base))


async def begin_exam_run(change: TreeChecks) -> None:
    """Run the examiner's tests beside the checks, so that their result is cached when it is due."""
    context = change.context
    exam = context.run.examination.exam
    if exam and exam.files and not exam.needs_names:
        files = await load_files(context, exam.files)
        run = partial(run_on_change, change, await context.fork_point(), files)
        change.in_background(("exam", change.tree, exam.files), run)
