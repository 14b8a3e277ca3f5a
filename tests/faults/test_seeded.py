"""`make faults` runs 10,000 seeds; this is a sample, and the proof that each of the design's rules is needed."""

from dataclasses import replace

import pytest

from pipeline.actions import Sleep
from pipeline.orchestrator import step
from pipeline.ports.clock import Deadline
from pipeline.snapshot import Snapshot
from tests.faults.rig import Rig
from tests.faults.seeded import simulate
from tests.runs import changed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("first", range(1, 101, 20))
def test_when_the_faults_stop_the_run_converges_with_every_invariant_kept(first):
    assert {
        seed: broken for seed in range(first, first + 20) if (broken := simulate(seed)[0])
    } == {}


@pytest.mark.parametrize("seed", [194, 292])
def test_seeds_in_which_a_deleted_cancel_arrives_after_a_newer_start(seed):
    assert simulate(seed)[0] == []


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
    save = store.save
    store.save = lambda lease, run, *more: save(lease, changed(run, handled=frozenset()), *more)


def post_without_looking(patch, store):
    patch.setattr(Snapshot, "own_comments", lambda self: iter(()))


def ignore_the_deadline(patch, store):
    patch.setattr(Deadline, "need", lambda self, seconds: None)


def wait_without_a_timer(patch, store):
    def decide(*arguments, real=step.decide):
        return (
            Sleep(None, action.awaiting)
            if isinstance(action := real(*arguments), Sleep)
            else action
        )

    patch.setattr(step, "decide", decide)


def never_sweep(patch, store):
    async def nothing(self, host, since):
        pass

    patch.setattr(Rig, "sweep", nothing)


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
    ],
)
def test_switching_off_a_rule_of_the_design_breaks_an_invariant(switch_off, harm):
    def harmed(seed):
        with pytest.MonkeyPatch.context() as patch:
            broken, _, _ = simulate(seed, lambda store: switch_off(patch, store))
        return any(words.startswith(harm) for words in broken)

    assert any(harmed(seed) for seed in range(1, 400))
