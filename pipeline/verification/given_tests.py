"""Run test files that are no part of a tree on that tree."""

from collections.abc import Mapping
from dataclasses import dataclass

from guardrails.integrity.paths import belongs_to_tests
from pipeline.ports.git import Repository
from pipeline.verification.regressions import own_name
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult
from pipeline.verification.runner_settings import is_shared, with_old_runner_settings
from pipeline.verification.sides import changed_on_test_side
from pipeline.verification.tree_checks import TreeChecks


@dataclass(frozen=True)
class GivenTestResults:
    tests: dict[str, ReportedTest]  # Of the given files only. A file that cannot load is `whole`.
    commands: list[CommandResult]  # Of the test commands, for their output and `stopped`.


async def run_test_files(
    checks: TreeChecks, files: Mapping[str, bytes], configured_as: str, again: bool = False
) -> GivenTestResults:
    """Lay `files` over the tree of `checks`, and run them with the repository's test commands.

    All else on the tests' side (tests, fixtures, runners' settings) is as in `configured_as`.
    Results are kept by tree and files. `again` asks for a second run.
    """
    repo = checks.context.repo
    test_side = await changed_on_test_side(repo, configured_as, checks.tree)
    tree = await repo.overlay(checks.tree, configured_as, test_side)
    shared = await _shared_settings(repo, configured_as, checks.tree)
    tree = await repo.write(tree, {**shared, **files})

    planned = await checks.planned_tests(list(files))
    results = await checks.run(planned, tree, again, only=files.keys())
    commands = [ran for (kind, _), ran in zip(planned, results, strict=True) if kind == "test"]
    tests = {}
    for command in commands:
        for test in (*(command.tests or {}).values(), *command.died_in):
            if _is_from(test, files):
                tests[test.name] = test
    return GivenTestResults(tests, commands)


async def _shared_settings(repo: Repository, before: str, after: str) -> dict[str, bytes]:
    """The changed files that set up both the product and a runner, with only the latter undone."""
    if not any(map(is_shared, await repo.changed_paths(before, after))):
        return {}
    files = {}
    for change in await repo.changes(before, after):
        if is_shared(change.path) and not belongs_to_tests(change.path):
            content = with_old_runner_settings(change)
            if content is not None:
                files[change.path] = content
    return files


def _is_from(test: ReportedTest, files: Mapping[str, bytes]) -> bool:
    """Go, Rust and Java's reports name no file, nor does unittest's for one that cannot load."""
    if test.file:
        return test.file in files
    if not test.whole:
        name = own_name(test.name).partition("/")[0].encode()
        return any(name in content for content in files.values())
    words = test.name.replace("/", ".").split(".")
    for path, content in files.items():
        module = path.rpartition("/")[2].partition(".")[0]
        if module in words or f"package {words[-1]}".encode() in content:
            return True
    return False
