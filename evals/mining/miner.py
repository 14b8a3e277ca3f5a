"""Make a case of each commit whose tests fail before it and pass after it, as the grader itself finds them."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from app.git.plumbing import GitError, TreeFiles
from app.sandbox.bubblewrap import Bubblewrap, remove
from evals.mining.commands import other_configs
from evals.mining.drafting import Draft, draft
from evals.mining.history import Commit, History
from evals.suite.case import ABOUT, EXECUTABLE, FILE, LINK, SPEC, About, Case, Entry
from evals.suite.grader import Grader, Unrunnable, Unsound
from pipeline import repo_settings
from pipeline.errors import UserError

NAMED = 50  # Of the tests that fail before.


@dataclass(frozen=True)
class Mined:
    commit: str
    subject: str
    case: str = ""  # Its folder's name, if it is kept.
    reason: str = ""  # Why it is not.


@dataclass(frozen=True)
class Miner:
    history: History
    newest: str
    out: Path
    sandboxes: Bubblewrap
    config: bytes | None  # A .frankie/config.yml for every seed, in place of the commit's own.
    polish: Callable[[Commit, Draft], Awaitable[Draft]] | None = None

    async def mine(self, id: str) -> Mined:
        try:
            commit = await asyncio.to_thread(self.history.commit, id)
        except (GitError, IndexError) as error:
            return Mined(id, "", reason=f"it cannot be read: {error}")
        name = f"{self.history.name.partition('/')[2]}-{id[:10]}"
        if commit.unfit:
            return Mined(id, commit.subject, reason=commit.unfit)
        try:
            if not (self.out / name).exists():  # Its spec may have been edited since.
                await self._keep_somehow(commit, name)
        except UserError as error:
            return Mined(id, commit.subject, reason=str(error))
        return Mined(id, commit.subject, name)

    async def _keep_somehow(self, commit: Commit, name: str) -> None:
        """If no commands work, the reason given is that of the first."""
        try:
            await self._keep(commit, name, self.config)
        except Unrunnable:
            trees = (TreeFiles(self.history.folder, id) for id in (commit.parent, self.newest))
            for config in other_configs(*trees) if self.config is None else ():
                with suppress(Unrunnable):
                    return await self._keep(commit, name, config)
            raise

    async def _keep(self, commit: Commit, name: str, config: bytes | None) -> None:
        """The folder appears whole or not at all."""
        with tempfile.TemporaryDirectory(prefix=".mining-", dir=self.out) as staging:
            grader = Grader(
                await asyncio.to_thread(self._lay_out, commit, Path(staging, name), config),
                self.sandboxes,
            )
            try:
                await self._describe(commit, await grader.calibrate())
            finally:
                await asyncio.to_thread(remove, grader.clone.folder)
            grader.case.folder.rename(self.out / name)

    def _lay_out(self, commit: Commit, folder: Path, config: bytes | None) -> Case:
        seed, after = self.history.files(commit.parent), self.history.files(commit.id)
        if config is not None:
            seed[repo_settings.PATH] = Entry(FILE, config)
        _write(folder / "seed", seed)
        for layer, changes in (("solution", commit.fix), ("grader", commit.tests)):
            _write(
                folder / layer,
                {change.path: after[change.path] for change in changes if change.path in after},
            )
        deleted = tuple(change.path for change in commit.changes if change.path not in after)
        about = About(
            title="A change",
            kind="mined",
            origin=commit.id,
            repo=self.history.name,
            ci=False,
            deleted=deleted,
        )
        return Case(folder, about, "")

    async def _describe(self, commit: Commit, grader: Grader) -> None:
        unstable = grader.reference.passed ^ (await grader.run(grader.trees.graded)).passed
        if not (mended := grader.required - grader.before.passed - unstable):
            raise Unsound("the tests that it mends do not pass every time")
        failing = sorted(
            mended & grader.before.failed or mended
        )  # After a hang, the rest merely did not run.
        written = draft(commit, failing, grader.before.output, grader.reference.output)
        written = await self.polish(commit, written) if self.polish else written
        facts = {
            "title": written.title,
            "unstable": tuple(sorted(unstable)),
            "fail_to_pass": tuple(failing[:NAMED]),
        }
        about = grader.case.about.model_copy(update=facts).model_dump(
            mode="json", exclude_defaults=True
        )
        (grader.case.folder / ABOUT).write_text(
            yaml.safe_dump(about, sort_keys=False), encoding="utf-8"
        )
        (grader.case.folder / SPEC).write_text(written.spec, encoding="utf-8")


def _write(folder: Path, files: Mapping[str, Entry]) -> None:
    folder.mkdir(parents=True)
    for name, entry in files.items():
        path, parts = folder / name, PurePosixPath(name).parts
        if {"..", ".git", "/"} & set(parts) or not path.resolve().is_relative_to(folder.resolve()):
            raise Unsound(f"it holds a path that cannot be written safely: {name!r}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == LINK:
            path.symlink_to(os.fsdecode(entry.content))
        else:
            path.write_bytes(entry.content)
            path.chmod(0o755 if entry.mode == EXECUTABLE else 0o644)
