"""Put one merged change through the real pipeline, on a simulated GitHub."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from app.settings import Settings
from evals.accounts import sandbox_settings
from evals.replay.model import PatchApplier
from evals.replay.result import ReplayResult, score
from evals.replay.source import MergedChange, MissingObjects, SourceRepo
from evals.stand_in_ci import stand_in_for_ci
from evals.world import NEVER, World
from pipeline.run import TRIGGER

SECONDS = 1500
WAITS_SKIPPED = 4 * 3600


async def replay(source: SourceRepo, change: MergedChange, operator: Settings) -> ReplayResult:
    with tempfile.TemporaryDirectory(prefix="frankie-replay-", ignore_cleanup_errors=True) as name:
        async with World(Path(name)).running() as world:
            try:
                return await _replay_in(world, source, change, operator)
            except MissingObjects as error:
                cause = f"The repository lacks part of this change: {error}"
                return ReplayResult(change.commit, change.title, cause=cause)


async def _replay_in(
    world: World, source: SourceRepo, change: MergedChange, operator: Settings
) -> ReplayResult:
    # A patch may be far larger than a model's reply, so the sandbox reads it from a mounted folder.
    patch_file = world.folder / "merged" / "change.patch"
    patch_file.parent.mkdir()
    patch_file.write_bytes(source.patch(change))
    settings = sandbox_settings(operator)
    settings["sandbox_toolchains"] = (*operator.sandbox_toolchains, patch_file.parent)

    model = PatchApplier(change, patch_file)
    world.model.author = model
    await world.serve(**settings, sweep_seconds=NEVER)

    repo = world.github.create_repo("acme/project", {})
    notes = source.copy(change.parent, repo.bare)
    await stand_in_for_ci(repo)
    pull = repo.open_pr(change.title, change.title)

    began = time.monotonic()
    pull.label(TRIGGER)
    with suppress(TimeoutError):  # It is then scored as it stands.
        await world.settle(WAITS_SKIPPED, SECONDS)
    seconds = time.monotonic() - began

    comment = pull.bot_comments[0].body if pull.bot_comments else ""
    return score(change, await world.run_of(pull), seconds, model.complaints, notes, comment)
