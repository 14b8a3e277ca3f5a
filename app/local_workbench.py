"""A workbench for a git repository on this machine. The repository itself is only read."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from app.git.clone import Clone, Remote
from app.git.plumbing import GitError, git
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from pipeline.errors import UserError
from pipeline.profile.detect import profile
from pipeline.proof.workbench import Workbench


@asynccontextmanager
async def local_workbench(
    settings: Settings, folder: Path, revision: str = "HEAD", name: str = ""
) -> AsyncIterator[tuple[Workbench, str]]:
    """Yields the workbench, with the profile of `revision`, and that commit. Its ancestors can be run too."""
    try:
        commit = git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
        place = git(folder, "rev-parse", "--absolute-git-dir").decode().strip()
    except GitError as error:
        raise UserError(f"{folder} is not a git repository with a commit {revision}.") from error
    with closing(Bubblewrap(settings)) as sandboxes, tempfile.TemporaryDirectory(dir=sandboxes.scratch) as scratch:
        sandboxes.self_test()
        clone = Clone(Path(scratch))
        await clone.fetch(Remote(place), {"tried": commit})
        found = await asyncio.to_thread(profile, await clone.files(commit))
        yield Workbench(sandboxes, clone, name or f"local/{folder.resolve().name}", found), commit
