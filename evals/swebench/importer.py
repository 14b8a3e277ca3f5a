"""Make a case of a task. The seed is the base commit's files alone, so no later commit is in it."""

import os
import tempfile
from pathlib import Path

from app.git.plumbing import GitError, git
from evals.mining.history import CommitHistory
from evals.simulator.github.bare import GIT_ENV
from evals.suite.case import IMPORTED, About, CaseFile, write_description, write_layer
from evals.swebench.tasks import BenchmarkTask
from guardrails.integrity.paths import is_test_file
from pipeline.errors import UserError

LONGEST_TITLE = 200


def import_task(task: BenchmarkTask, repos: Path, out: Path) -> None:
    """Write the case into `out`, whole or not at all. Raises `UserError` with the reason."""
    source = CommitHistory(_find_clone(repos, task.repo))
    try:
        git(source.folder, "cat-file", "-e", f"{task.base_commit}^{{commit}}")
    except GitError as error:
        raise UserError(f"{source.folder} lacks the commit {task.base_commit}.") from error

    with tempfile.TemporaryDirectory(prefix=".importing-", dir=out) as staging:
        scratch = _borrow_objects(source.folder, Path(staging, "scratch.git"))
        seed = scratch.files(task.base_commit)
        solution, deleted = _patched(scratch, task, "patch", seed)
        tests, deleted_tests = _patched(scratch, task, "test_patch", seed)

        about = About(
            title=task.problem_statement.strip().splitlines()[0][:LONGEST_TITLE],
            kind=IMPORTED,
            origin=task.base_commit,
            repo=task.repo,
            ci=False,
            date=source.date(task.base_commit),
            tag=source.latest_tag(task.base_commit),
            deleted=(*deleted, *deleted_tests),
            test_files=_test_files(task, tests),
            fail_to_pass=tuple(task.failing_tests()),
        )
        folder = Path(staging, "case")
        write_layer(folder / "seed", seed)
        write_layer(folder / "solution", solution)
        write_layer(folder / "grader", tests)
        write_description(folder, about, task.problem_statement)
        folder.rename(out / task.instance_id)


def _find_clone(repos: Path, repo: str) -> Path:
    owner, _, name = repo.partition("/")
    for stem in (repo, f"{owner}__{name}", f"{owner}+{name}", name):
        for folder in (repos / stem, repos / f"{stem}.git", repos / stem / "repo"):
            if (folder / ".git").exists() or (folder / "HEAD").is_file():
                return folder
    raise UserError(f"There is no clone of {repo}. Clone it into {repos / repo}.")


def _borrow_objects(source: Path, folder: Path) -> CommitHistory:
    """A new repository that can read the objects of `source`, which is never written to."""
    objects = git(source, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    folder.mkdir()
    git(folder, "init", "-q", "--bare", "--template=", env=GIT_ENV)
    (folder / "objects/info/alternates").write_bytes(objects)
    return CommitHistory(folder)


def _patched(
    scratch: CommitHistory, task: BenchmarkTask, column: str, seed: dict[str, CaseFile]
) -> tuple[dict[str, CaseFile], list[str]]:
    """The files that one of the task's patches writes, and the paths that it deletes."""
    patch = getattr(task, column).removesuffix("\n") + "\n"
    folder = scratch.folder
    try:
        git(folder, "read-tree", task.base_commit, env=GIT_ENV)
        git(folder, "apply", "--cached", stdin=os.fsencode(patch), env=GIT_ENV)
        tree = git(folder, "write-tree", "--missing-ok", env=GIT_ENV).decode().strip()
    except GitError as error:
        raise UserError(f"Its {column} does not apply: {error}") from error

    after = scratch.files(tree)
    written = {path: file for path, file in after.items() if seed.get(path) != file}
    return written, sorted(seed.keys() - after.keys())


def _test_files(task: BenchmarkTask, held_out: dict[str, CaseFile]) -> tuple[str, ...]:
    """The files that grade the task. As in the benchmark, the rest of the suite is not run."""
    changed = {path for path in held_out if is_test_file(path)}
    named = {name.partition("::")[0] for name in task.failing_tests() if "::" in name}
    return tuple(sorted(changed | named))
