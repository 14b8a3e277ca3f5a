"""GitHub says no, and keeps saying it."""

import pytest

from evals.replies import GATE, question
from pipeline.run import TRIGGER
from tests.kit import HOUR, NEEDS_HUMAN, READY, SPEC_INCOMPLETE, notices, sticky


def refusals(world):
    return world.server.workers.metrics.refusals.collect()[0].samples[0].value


async def sweeps(world, count):
    for _ in range(count):
        await world.pass_time(300)


async def test_ready_is_withdrawn_while_frankie_cannot_look_and_comes_back_by_itself(
    world, ready_pr
):
    del world.github.permissions["checks"]
    world.github.tokens.clear()
    ready_pr.announce("pull_request", "edited", "maintainer")
    await sweeps(world, 12)

    assert ready_pr.labels == {NEEDS_HUMAN}
    [_, told] = notices(ready_pr)
    assert (
        told.startswith("@maintainer GitHub will not let me work")
        and "not accessible by integration" in told
    )
    assert refusals(world) > 0

    world.github.permissions["checks"] = "read"
    await sweeps(world, 4)
    assert (ready_pr.labels, len(notices(ready_pr)), refusals(world)) == ({READY}, 2, 0)


@pytest.mark.parametrize(
    ("refuse", "words"),
    [
        (lambda github, on: setattr(github, "suspended", on), "suspended"),
        (lambda github, on: setattr(github, "allows_address", not on), "IP allow list"),
        (
            lambda github, on: github.permissions.update(pull_requests="read" if on else "write"),
            "pull_requests",
        ),
    ],
    ids=["suspended", "allow list", "read only"],
)
async def test_where_nothing_can_be_written_the_operator_is_told_and_nothing_spins(
    world, pr, caplog, refuse, words
):
    refuse(world.github, True)
    pr.label(TRIGGER)
    await sweeps(world, 6)
    caplog.clear()
    await sweeps(world, 12)

    tries = [
        record.getMessage()
        for record in caplog.records
        if record.getMessage().startswith("GitHub refuses this run")
    ]
    assert 3 <= len(tries) <= 5 and words in tries[0]
    assert any(
        words in record.getMessage()
        for record in caplog.records
        if record.name == "pipeline.orchestrator.sweep"
    )
    assert (refusals(world), pr.comments, world.model.exchanges) == (1, [], [])

    refuse(world.github, False)
    world.script.will(GATE, question("Twice what?"))
    await sweeps(world, 4)
    assert pr.labels == {SPEC_INCOMPLETE}


@pytest.mark.parametrize("refuser", ["installation", "repository", "one, then the other"])
async def test_a_command_that_is_given_meanwhile_is_found_afterwards_even_by_a_new_process(
    world, pr, refuser
):
    github = world.github
    github.delivering = False
    github.suspended = refuser == "installation"
    if not github.suspended:
        del github.permissions["pull_requests"]
    pr.comment("/frankie")
    await sweeps(world, 3)
    github.suspended = refuser != "repository"
    await sweeps(world, 2)
    assert pr.labels == set()

    await world.stop()
    github.suspended = False
    github.permissions["pull_requests"] = "write"
    world.script.will(GATE, question("Twice what?"))
    await world.serve()
    await world.settle()

    assert pr.labels == {SPEC_INCOMPLETE}
    assert await world.server.services.store.unswept() == {}


async def test_a_run_in_an_archived_repository_has_no_timer_and_goes_on_if_that_is_undone(
    world, repo, pr, caplog
):
    pr.label(TRIGGER)
    repo.archived = True
    await world.pass_time(HOUR)
    assert [row.due_at for row in await world.server.services.store.rows()] == [None]
    assert "The repository is archived" in caplog.text

    repo.archived = False
    world.script.will(GATE, question("Twice what?"))
    await sweeps(world, 1)
    assert pr.labels == {SPEC_INCOMPLETE}


async def test_in_a_locked_conversation_the_label_still_tells(world, pr):
    pr.locked = True
    world.script.will(GATE, question("Twice what?"))
    pr.label(TRIGGER)
    await world.settle()

    assert (pr.labels, pr.comments) == ({SPEC_INCOMPLETE}, [])


async def test_a_ci_log_that_may_not_be_read_is_handed_over_at_once(world, repo, ready_pr):
    for token in world.github.tokens.values():
        token.permissions.pop("actions", None)
    repo.ci.report(ready_pr.head, "nightly", "failure", "error")
    await world.settle()

    assert ready_pr.labels == {NEEDS_HUMAN}
    assert "The App needs actions=read" in sticky(ready_pr)
