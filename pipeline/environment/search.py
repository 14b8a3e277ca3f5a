"""Look for a better plan when the repository's does not work on its default branch."""

import asyncio

from guardrails.ci.tree import RepoTree
from pipeline.environment import plans
from pipeline.environment.health import PlanTrial, PlanTrouble
from pipeline.environment.trials import try_on_default_branch, try_tests
from pipeline.environment.variations import as_of, variations
from pipeline.environment.worker import SetUpWorker
from pipeline.hashing import digest
from pipeline.profile import config_file
from pipeline.profile.model import Profile
from pipeline.repo_settings import PATH, RepoSettings
from pipeline.stages.context import Context

MOST_VARIATIONS = 6
SAMPLE_FILES = 8
SEARCH_AGAIN_DAYS = 7

_IN_SET_UP = (PlanTrouble.PACKAGES, PlanTrouble.SET_UP)
_IN_ANY_CHECK = (PlanTrouble.BROKEN_CHECK, PlanTrouble.RED_CHECK)


async def find_better_plan(context: Context, trouble: PlanTrouble) -> bool:
    """Whether the repository now has another plan than when this trouble was met, or a set-up
    that failed has worked when it was tried again.

    Each search is made once for a repository, and again when a person restarts a run.
    """
    settings = await plans.stated_settings(context)
    if _is_final(settings) and trouble is not PlanTrouble.PACKAGES:
        return False
    plan = await plans.repository_plan(context)
    if trouble is PlanTrouble.RED_CHECK and as_of(plan, *await _default_branch(context)) == plan:
        return False
    async with _searching(context):
        if await plans.repository_plan(context) != plan:
            return True
        if await _was_searched(context, plan, trouble):
            return False
        try_plan = try_on_default_branch if trouble in _IN_ANY_CHECK else try_tests
        first = await try_plan(context, plan)
        if trouble is PlanTrouble.RED_CHECK:
            is_on_default_branch = bool(first.red)
            best = await _dated_if_greener(context, first)
        else:
            is_on_default_branch = bool(first.trouble)
            best = await _search(context, first, settings)
        if best != plan:
            await plans.keep(context, best)
            context.plan_in_use.profile = best
        await _note_search(context, best, trouble, is_shared=is_on_default_branch)
        has_recovered = trouble in _IN_SET_UP and bool(first.environment)
        return best != plan or has_recovered


async def wait_for_search(context: Context) -> None:
    """Return once no search is under way for the repository."""
    async with _searching(context):
        pass


def _searching(context: Context) -> asyncio.Lock:
    return context.services.background.lock(("plan", context.claim.lease.key.repo_id))


def _is_final(settings: RepoSettings) -> bool:
    """Whether a maintainer has given commands. Then only detected packages may be varied."""
    return settings.test is not None or settings.setup is not None


async def _search(context: Context, first: PlanTrial, settings: RepoSettings) -> Profile:
    """The first trial's plan if it works, or if no other does better."""
    test_files = await plans.test_files(context, context.snapshot.default_head)
    if not first.trouble or (first.environment and not test_files):
        return first.plan
    if first.passed or len(test_files) <= SAMPLE_FILES:
        varied = await _best_variation(context, first, settings)
    else:
        varied = await _first_that_starts(context, first, settings, test_files)
    if _is_final(settings) or not test_files:
        return varied.plan if varied.environment else first.plan
    # One that only got further through its set-up has proven nothing.
    best = varied if varied.passed or not varied.trouble else first
    if best.trouble and context.services.setup_worker_dollars:
        return await SetUpWorker(context, best).find_plan() or best.plan
    return best.plan


async def _dated_if_greener(context: Context, first: PlanTrial) -> Profile:
    """The plan as of the default branch's date, if a check that fails today passes under it."""
    if not first.red:
        return first.plan
    dated = as_of(first.plan, *await _default_branch(context))
    trial = await try_on_default_branch(context, dated)
    is_greener = trial.environment and trial.red < first.red and trial.passed >= first.passed
    return dated if is_greener else first.plan


async def _default_branch(context: Context) -> tuple[RepoTree, float]:
    """Its files, and the time of its last commit."""
    commit = context.snapshot.default_head
    [latest] = await context.repo.log(commit, 1)
    return RepoTree(await context.repo.files(commit)), latest.at


async def _first_that_starts(
    context: Context, first: PlanTrial, settings: RepoSettings, test_files: list[str]
) -> PlanTrial:
    """The workers are waiting to run any test, so a few test files that pass are proof enough.

    Any other trouble shows in the base's run, beside the builder.
    """
    stride = len(test_files) // SAMPLE_FILES
    sample = sorted(test_files)[::stride][:SAMPLE_FILES]
    sampled = await _best_variation(context, first, settings, sample)
    if not sampled.environment or (sampled.passed and not sampled.trouble):
        return sampled
    whole = await try_tests(context, sampled.plan)
    return await _best_variation(context, whole, settings)


async def _best_variation(
    context: Context, trial: PlanTrial, settings: RepoSettings, sample: list[str] | None = None
) -> PlanTrial:
    """Try variations in turn, each time going on from the first that gets further.

    No variation is about a linter, so those are not run.
    """
    tree, committed_at = await _default_branch(context)

    def after(trial: PlanTrial) -> list[Profile]:
        if _is_final(settings) and trial.trouble is not PlanTrouble.PACKAGES:
            return []
        varied = variations(trial, tree, committed_at)
        return [config_file.applied(settings, plan, PATH) for plan in varied]

    waiting = after(trial)
    for _ in range(MOST_VARIATIONS):
        if not waiting:
            break
        other = await try_tests(context, waiting.pop(0), sample)
        if other.progress > trial.progress:
            trial = other
            waiting = after(trial)
    return trial


async def _was_searched(context: Context, plan: Profile, trouble: PlanTrouble) -> bool:
    name = await _search_name(context, plan, trouble)
    if await context.get(f"{name}/{context.run.budget.number}"):
        return True
    is_restart = context.run.budget.number > 1
    return not is_restart and bool(await context.get_shared(name))


async def _note_search(
    context: Context, plan: Profile, trouble: PlanTrouble, *, is_shared: bool
) -> None:
    """Other runs are not told of trouble that only this pull request's tree has."""
    name = await _search_name(context, plan, trouble)
    await context.put(f"{name}/{context.run.budget.number}", b"done")
    if is_shared:
        await context.put_shared(name, b"done", SEARCH_AGAIN_DAYS)


async def _search_name(context: Context, plan: Profile, trouble: PlanTrouble) -> str:
    blobs = await context.repo.blobs(context.snapshot.default_head)
    return f"searched/{digest(plans.foundation(plan, blobs), trouble.name)}"
