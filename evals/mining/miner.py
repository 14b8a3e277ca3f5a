"""Make a case of each commit whose tests the grader finds failing before it and passing after."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.git.plumbing import GitError, TreeFiles
from app.sandbox.bubblewrap import Bubblewrap, remove
from evals.mining.commands import other_configs
from evals.mining.drafting import Draft, draft
from evals.mining.history import Commit, CommitHistory
from evals.suite.case import FILE, About, Case, CaseFile, write_description, write_layer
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
    history: CommitHistory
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
                await self._keep_with_any_commands(commit, name)
        except UserError as error:
            return Mined(id, commit.subject, reason=str(error))
        return Mined(id, commit.subject, name)

    async def _keep_with_any_commands(self, commit: Commit, name: str) -> None:
        """Try the commit's own commands, then others. If none work, raise the first error."""
        try:
            await self._keep(commit, name, self.config)
        except Unrunnable:
            if self.config is not None:
                raise
            seed = TreeFiles(self.history.folder, commit.parent)
            newest = TreeFiles(self.history.folder, self.newest)
            for config in other_configs(seed, newest):
                with suppress(Unrunnable):
                    return await self._keep(commit, name, config)
            raise

    async def _keep(self, commit: Commit, name: str, config: bytes | None) -> None:
        """The folder appears whole or not at all."""
        with tempfile.TemporaryDirectory(prefix=".mining-", dir=self.out) as staging:
            case = await asyncio.to_thread(self._write_layers, commit, Path(staging, name), config)
            grader = Grader(case, self.sandboxes)
            try:
                await self._describe(commit, await grader.calibrate())
            finally:
                await asyncio.to_thread(remove, grader.clone.folder)
            grader.case.folder.rename(self.out / name)

    def _write_layers(self, commit: Commit, folder: Path, config: bytes | None) -> Case:
        seed = self.history.files(commit.parent)
        after = self.history.files(commit.id)
        if config is not None:
            seed[repo_settings.PATH] = CaseFile(FILE, config)
        write_layer(folder / "seed", seed)
        for layer, changes in (("solution", commit.fix), ("grader", commit.tests)):
            paths = [change.path for change in changes if change.path in after]
            write_layer(folder / layer, {path: after[path] for path in paths})
        deleted = tuple(change.path for change in commit.changes if change.path not in after)
        about = About(
            title="A change",
            kind="mined",
            origin=commit.id,
            repo=self.history.name,
            ci=False,
            date=self.history.date(commit.parent),
            tag=self.history.latest_tag(commit.parent),
            deleted=deleted,
        )
        return Case(folder, about, "")

    async def _describe(self, commit: Commit, grader: Grader) -> None:
        """Write the case's spec and case.yml."""
        again = await grader.run(grader.trees.graded)
        unstable = grader.reference.passed ^ again.passed
        fixed = grader.required - grader.before.passed - unstable
        if not fixed:
            raise Unsound("the tests that it fixes do not pass every time")
        # After a hang, the rest merely did not run.
        failing = sorted(fixed & grader.before.failed or fixed)

        written = draft(commit, failing, grader.before.output, grader.reference.output)
        if self.polish:
            written = await self.polish(commit, written)
        facts = {
            "title": written.title,
            "unstable": tuple(sorted(unstable)),
            "fail_to_pass": tuple(failing[:NAMED]),
        }
        about = grader.case.about.model_copy(update=facts)
        write_description(grader.case.folder, about, written.spec)
