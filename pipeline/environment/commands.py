"""The commands that a run works with: the default branch's, and where those fall short, proven proposals."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

import msgspec
from pydantic import Field

from guardrails.integrity.paths import is_test_file
from pipeline import repo_settings
from pipeline.engine.agent import Job
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, ToolError, verdict
from pipeline.hashing import digest
from pipeline.profile import detect
from pipeline.profile.model import Profile, RepoStep
from pipeline.stages.agent_runner import outline, run_worker
from pipeline.stages.context import Context
from pipeline.environment.proposals import objections

PROPOSED = "a model's proposal"
PROPOSALS = 3

Prover = Callable[
    [Profile], Awaitable[str]
]  # Runs the commands, and tells what went wrong, if anything did.


class Command(Arguments):
    command: str
    cwd: str = "."


class Proposal(Decision):
    """Propose the commands. Give none if the tests cannot be run here."""

    tool = "commands_decide"
    setup: list[Command] = Field(
        [], max_length=6, description="In place of the present set-up. Empty keeps that."
    )
    test: list[Command] = Field([], max_length=6)

    def applied_to(self, profile: Profile, given: tuple[RepoStep, ...] = ()) -> Profile:
        """The test commands `given` by the default branch stay, so one that fails cannot be proposed away."""
        setup, test = (
            [RepoStep(c.command, c.cwd, PROPOSED) for c in steps]
            for steps in (self.setup, self.test)
        )
        return replace(
            profile,
            setup=tuple(setup) or profile.setup,
            test=(*given, *test) if test else profile.test,
        )


async def profile_for(context: Context, tree: str) -> Profile:
    if proven := await context.get(_proven(context)):
        return msgspec.json.decode(proven, type=Profile)
    profile = context.run.profile
    return profile if profile.test or profile.setup else await _greenfield(context, tree)


async def test_files(context: Context, tree: str) -> list[str]:
    """Empty if the repository's settings turn the tests off."""
    paths = [] if (await _settings(context)).test == () else await context.repo.blobs(tree)
    return [path for path in paths if is_test_file(path)]


async def find_commands(context: Context, tree: str, trouble: str, prove: Prover) -> bool:
    """Have a fresh worker propose commands, and keep the first that work. It learns nothing of which tests pass."""
    settings, profile = await _settings(context), await profile_for(context, tree)
    if settings.test is not None or settings.setup is not None:
        return False  # A maintainer's word is final.
    troubles, asked = [trouble], f"proposed/{digest(profile, context.run.budget.number)}"
    while len(troubles) <= PROPOSALS and not await context.get(asked):
        if not (proposal := await _propose(context, tree, profile, troubles)):
            break
        if not (
            problem := await prove(
                proposed := proposal.applied_to(profile, context.run.profile.test)
            )
        ):
            await context.put(_proven(context), msgspec.json.encode(proposed))
            return True
        troubles.append(f"You proposed {proposal.model_dump_json()}\n{problem}")
    await context.put(asked, b"in vain")
    return False


async def _propose(
    context: Context, tree: str, profile: Profile, troubles: list[str]
) -> Proposal | None:
    tests, changed = await test_files(context, tree), await _changed(context, tree)

    def check(agent: object, proposal: Proposal) -> None:
        steps = proposal.applied_to(Profile())
        if found := objections(steps.setup, steps.test, tests, changed):
            raise ToolError(" ".join(found))

    task = render(
        "briefs/commands.md",
        profile=profile,
        troubles=troubles,
        files=outline(await context.repo.blobs(tree)),
    )
    id = f"commands-{context.run.budget.number}-{digest(tree, profile, len(troubles))[:8]}"
    job = Job(
        id, "commands", task, partial(context.sandbox, tree, None), tools=[verdict(Proposal, check)]
    )
    process = await run_worker(context, job, [Proposal.tool])
    proposal = process.verdict and Proposal.model_validate(process.verdict.content)
    return proposal if proposal and (proposal.setup or proposal.test) else None


async def _greenfield(context: Context, tree: str) -> Profile:
    """The pull request may bring the first tests. Its settings and workflows have no say in how they are run."""
    profile = context.run.profile
    if (
        not (tests := await test_files(context, tree))
        or (await _settings(context)).setup is not None
    ):
        return profile
    if not (kept := await context.get(name := f"profile/{digest(profile, tree)}")):
        said = [
            path
            for path in await context.repo.blobs(tree)
            if path.startswith((".frankie/", ".github/"))
        ]
        files = await context.repo.files(
            await context.repo.overlay(tree, context.snapshot.default_head, said)
        )
        found = await asyncio.to_thread(detect.profile, files)
        plain = not objections(found.setup, found.test, tests, await _changed(context, tree))
        kept = msgspec.json.encode(
            replace(profile, setup=found.setup, test=found.test) if plain else profile
        )
        await context.put(name, kept)
    return msgspec.json.decode(kept, type=Profile)


async def _changed(context: Context, tree: str) -> list[str]:
    return await context.repo.changed_paths(await context.fork_point(), tree)


async def _settings(context: Context) -> repo_settings.RepoSettings:
    files = await context.repo.files(context.snapshot.default_head)
    return repo_settings.read_repo_settings(files.get(repo_settings.PATH))


def _proven(context: Context) -> str:
    return f"commands/{digest(context.run.profile)}"
