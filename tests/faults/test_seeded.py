"""A sample of the seeds that `make faults` runs, and the proof that each rule is needed."""

from dataclasses import replace
from itertools import count

import pytest

from app.github import poller
from pipeline.actions import Sleep
from pipeline.orchestrator import step
from pipeline.ports.clock import Deadline
from pipeline.snapshot import Snapshot
from pipeline.verification.tree_checks import TreeChecks
from tests.faults.rig import Rig
from tests.faults.seeded import simulate
from tests.runs import changed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("first", range(1, 61, 12))
def test_when_the_faults_stop_the_run_converges_with_every_invariant_kept(first):
    results = {seed: simulate(seed) for seed in range(first, first + 12)}

    assert {seed: result.broken for seed, result in results.items() if result.broken} == {}


def test_a_seed_replays_exactly():
    assert simulate(7) == simulate(7)


def answer_before_storing(patch, store):
    signal = store.signal
    store.signal = lambda news, now: signal(replace(news, request=None), now)


def ignore_epochs(patch, store):
    write = store._write
    store._write = lambda function, *lease, **options: write(function)


def sleep_whatever_has_arrived(patch, store):
    async def release(lease, seen, due_at, real=store.release):
        return await real(lease, await store.signals(lease.key), due_at)

    store.release = release


def forget_which_commands_have_acted(patch, store):
    saves = count()

    async def save(lease, run, *more, real=store.save):
        if next(saves) < 60:  # A run that forgets for ever keeps working for hours.
            run = changed(run, handled=frozenset())
        await real(lease, run, *more)

    store.save = save


def post_without_looking(patch, store):
    patch.setattr(Snapshot, "own_comments", lambda self: iter(()))


def ignore_the_deadline(patch, store):
    patch.setattr(Deadline, "need", lambda self, seconds: None)


def wait_without_a_timer(patch, store):
    def decide(*arguments, real=step.decide):
        action = real(*arguments)
        return Sleep(None, action.awaiting) if isinstance(action, Sleep) else action

    patch.setattr(step, "decide", decide)


def never_sweep(patch, store):
    async def nothing(self, host, since):
        pass

    patch.setattr(Rig, "sweep", nothing)


def sweep_only_pull_requests(patch, store):
    patch.setattr(poller, "may_use_issues", lambda permissions: False)


def share_any_base(patch, store):
    async def always(self, tree):
        return True

    patch.setattr(TreeChecks, "_may_share", always)


@pytest.mark.parametrize(
    ("switch_off", "harm"),
    [
        (answer_before_storing, "an acknowledged command was lost"),
        (ignore_epochs, "a write from an old epoch"),
        (sleep_whatever_has_arrived, "asleep with an unseen signal"),
        (forget_which_commands_have_acted, "a command acted twice"),
        (post_without_looking, "a POST was repeated blindly"),
        (ignore_the_deadline, "a step ran past its deadline"),
        (wait_without_a_timer, "the wrong end: BUILDING"),
        (never_sweep, "the trigger was lost"),
        (sweep_only_pull_requests, "an issue's trigger was lost"),
        (share_any_base, "a result of a pull request's code was shared"),
    ],
)
def test_switching_off_a_rule_of_the_design_breaks_an_invariant(switch_off, harm):
    def harmed(seed):
        with pytest.MonkeyPatch.context() as patch:
            broken = simulate(seed, lambda store: switch_off(patch, store)).broken
        return any(words.startswith(harm) for words in broken)

    assert any(harmed(seed) for seed in range(1, 400))
