"""Runs that start and stop in Slack."""

import pytest
from aiohttp import web
from pydantic import SecretStr

from evals.replies import BUILDER, GATE, finish, question
from evals.simulator.slack import SimulatedSlack
from tests.kit import ADD_DOUBLE, BUILDING, CANCELLED, HOUR, READY, SPEC_INCOMPLETE, Hold


class Workspace(SimulatedSlack):
    def __init__(self, world, pr):
        super().__init__(world.clock)
        self.world, self.link = world, f"{world.github.url}/acme/calc/pull/{pr.number}"

    async def serve(self):
        await self.world.serve(
            slack_signing_secret=SecretStr(self.signing_secret),
            slack_bot_token=SecretStr(self.bot_token),
            slack_users={"U1": "maintainer", "U2": "reader"},
            slack_api_url=self.url,
        )

    async def type(self, text, by="U1"):
        return await self.command(
            f"http://127.0.0.1:{self.world.server.port}/slack", text.format(self.link), by
        )

    def told(self):
        return [
            (to, text.removeprefix(f"<{self.link}|acme/calc#1>: ")) for to, text in self.messages
        ]


@pytest.fixture
async def slack(world, pr):
    async with Workspace(world, pr).running() as slack:
        await slack.serve()
        yield slack


async def test_a_run_is_started_and_cancelled_from_slack(world, pr, slack):
    world.script.will(BUILDER, busy := Hold(ADD_DOUBLE))
    assert (await slack.type("/frankie {}")).startswith("Asked to start acme/calc#1 as maintainer.")
    await busy.reached.wait()
    assert (pr.labels, slack.messages) == ({BUILDING}, [])

    await slack.type("/frankie_cancel {}")
    await world.settle()

    assert (pr.labels, pr.bot_commits) == ({CANCELLED}, [])
    assert slack.told() == [("U1", "It is cancelled.")]
    commands = [
        (entry.actor, entry.detail)
        for entry in await world.audit_of(pr)
        if entry.event == "command"
    ]
    assert commands == [("maintainer", "start"), ("maintainer", "cancel")]


async def test_the_last_message_outlives_an_outage_of_slack_and_a_restart_and_holds_nothing_up(
    world, pr, slack
):
    slack.troubles.append(web.Response(status=429, headers={"retry-after": str(HOUR)}))
    world.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
    await slack.type("/frankie {}")
    while slack.troubles:
        await world.pass_time(60)
    assert pr.labels == {READY}

    await slack.serve()
    await world.settle(2 * HOUR)
    pr.comment("/frankie status")
    await world.settle()

    assert slack.told() == [("U1", "It is ready for its first human review.")]


async def test_a_mapped_person_without_write_permission_is_refused_and_told(world, pr, slack):
    await slack.type("/frankie {}", by="U2")
    await world.settle()

    assert (pr.labels, world.model.exchanges) == (set(), [])
    assert slack.told() == [
        ("U2", "I have done nothing, as your GitHub account has no write permission there.")
    ]


async def test_a_message_that_slack_will_never_take_is_dropped(world, pr, slack):
    slack.scopes.remove("chat:write")
    world.script.will(GATE, question("Twice what?"))
    await slack.type("/frankie {}")
    await world.settle()

    assert (pr.labels, slack.messages) == ({SPEC_INCOMPLETE}, [])
    assert (await world.run_of(pr)).outbox.followers == ()


@pytest.mark.parametrize(("lacking", "times"), [("nothing", 1), ("im:history", 2)])
async def test_a_message_that_may_have_been_sent_is_looked_for_before_it_is_repeated(
    world, slack, lacking, times
):
    slack.scopes.discard(lacking)
    slack.loses_answers = 1
    await slack.type("/frankie_cancel {}")
    await world.settle()
    assert len(slack.messages) == times

    await slack.type("/frankie_cancel {}")
    await world.settle()
    assert len(slack.messages) == times + 1


async def test_a_pull_request_that_cannot_be_seen_is_named_at_once(world, pr, slack):
    assert "I cannot see acme/calc#19" in await slack.type("/frankie {}9")
    pr.repo.installed = False
    assert "I cannot see acme/calc#1." in await slack.type("/frankie {}")
    assert await world.server.services.store.rows() == []
