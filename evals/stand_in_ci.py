"""CI for a real repository, whose own workflows cannot run on the simulator."""

import asyncio

from app.git.clone import Clone
from evals.simulator.github.repo import Repo
from pipeline.profile.detect import profile


async def stand_in_for_ci(repo: Repo) -> None:
    """Add a job that always passes. It has the test job's name, as a long suite is left to that."""
    files = await Clone(repo.bare.folder).files(repo.bare.git("rev-parse", "main"))
    declared = await asyncio.to_thread(profile, files)
    repo.ci.jobs = {next(iter(declared.test_jobs), "test"): "true"}
