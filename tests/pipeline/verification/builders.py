"""Results of checks, in few words."""

from dataclasses import replace

from pipeline.profile.model import RepoStep
from pipeline.verification.complaints import complaints
from pipeline.verification.failures import kind_of
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult

TEST = ("test", RepoStep("make test"))
LINT = ("lint", RepoStep("make lint"))


def ran(passed="", failed="", skipped="", exit=None):
    """Each test is a word: `file:name`, or a name in the file a."""
    tests = {}
    for outcome, words in (("passed", passed), ("failed", failed), ("skipped", skipped)):
        for word in words.split():
            file, _, title = word.rpartition(":")
            file = file or "a"
            name = f"{file}::{title}"
            tests[name] = ReportedTest(name, outcome, f"test_{file}.py")
    if exit is None:
        exit = 1 if failed else 0
    return CommandResult(exit, tests=tests)


def failing(result, title, message, raised_in="test_a.py", in_set_up=False):
    """The result, with one more test that fails."""
    kind = kind_of(message, in_set_up)
    test = ReportedTest(f"a::{title}", "failed", "test_a.py", False, message, kind, raised_in)
    return replace(result, exit=1, tests=result.tests | {test.name: test})


def said(output, exit=1):
    return CommandResult(exit, output, complaints=complaints(output))
