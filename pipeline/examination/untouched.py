"""Find the changed files that none of the checks which ran is known to read."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from guardrails.integrity.paths import belongs_to_tests, language_of
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import RepoStep

_PROSE = (".md", ".markdown", ".rst", ".adoc", ".txt")
# Tests in one of these languages load the others.
_SCRIPTS = ("javascript", "typescript", "tsx")


def untouched_files(
    changed: Collection[str], steps: Sequence[RepoStep], test_files: Collection[str]
) -> list[str]:
    """The files outside every check's folder and paths, or in a language in which no test ran.

    Nothing measures what a check reads, so this errs both ways. Prose needs no check, set-up
    reads the manifests, and the tests' own files are accounted for by their reports.
    """
    languages = {_language(path) for path in test_files}
    untouched = []
    for path in sorted(changed):
        if path.lower().endswith(_PROSE) or is_manifest(path) or belongs_to_tests(path):
            continue
        is_in_reach = any(_reaches(step, path) for step in steps)
        if not is_in_reach or (languages and _language(path) not in languages):
            untouched.append(path)
    return untouched


def _reaches(step: RepoStep, path: str) -> bool:
    if step.paths:
        return step.concerns([path])
    return PurePosixPath(path).is_relative_to(step.cwd)


def _language(path: str) -> str:
    language = language_of(path) or PurePosixPath(path).suffix
    return "script" if language in _SCRIPTS or path.endswith((".vue", ".svelte")) else language
