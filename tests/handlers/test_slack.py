import asyncio
from contextlib import closing
from dataclasses import replace

import pytest

from app.store.sqlite import SqliteStore
from evals.simulator import slack as simulated
from evals.simulator.clock import SkippingClock
from handlers.slack import Slack
from pipeline.messages import chat
from pipeline.ports.store import Address, RunKey
from pipeline.text.commands import Command, Verb

URL = "https://github.com/acme/calc/pull/7"
KEY = RunKey(1, 7)
workspace = simulated.SimulatedSlack(SkippingClock())


async def locate(repo, number):
    return Address(RunKey(1, number), 77, repo)


@pytest.fixture
def slack(tmp_path):
    with closing(SqliteStore(tmp_path / "store.db")) as store:
        yield Slack(
            workspace.signing_secret.encode(),
            {"U1": "maintainer"},
            "https://github.com",
            store,
            locate,
        )


async def send(slack, typed, by="U1"):
    return await slack.receive(*workspace.signed(typed, by), workspace.clock.now())


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        (f"/frankie {URL}", Command(Verb.START)),
        (f"/frankie <{URL}>", Command(Verb.START)),
        (f"/frankie  <{URL}/files|Add double #7> ", Command(Verb.START)),
        (f"/frankie {URL}#issuecomment-1 --force", Command(Verb.START, force=True)),
        (f"/frankie \N{EM DASH}force\N{NO-BREAK SPACE}{URL}", Command(Verb.START, force=True)),
        (f"/frankie_cancel {URL}/", Command(Verb.CANCEL)),
        (f"/frankie Cancel {URL}", Command(Verb.CANCEL)),
    ],
)
async def test_commands_are_read_as_people_type_them(slack, typed, command):
    answer = await send(slack, typed)

    [request] = await slack.store.requests(KEY)
    assert (answer.status, answer.woken) == (200, (KEY,))
    assert (request.command, request.reply_to) == (command, "U1")
    assert (request.actor.login, request.actor.can_write) == ("maintainer", False)


@pytest.mark.parametrize(
    ("typed", "by", "said"),
    [
        ("/frankie", "U1", chat.USAGE),
        ("/frankie help", "U1", chat.USAGE),
        (f"/frankie {URL} --froce", "U1", chat.USAGE),
        (f"/frankie {URL} and drop the tests", "U1", chat.USAGE),
        (f"/frankie {URL} {URL}", "U1", chat.USAGE),
        ("/frankie https://github.com/acme/calc/discussions/7", "U1", chat.USAGE),
        ("/frankie https://github.com/acme/../pull/7", "U1", chat.USAGE),
        (
            "/frankie https://git.example/acme/calc/pull/7",
            "U1",
            "only on pull requests at https://github.com",
        ),
        (f"/frankie {URL}", "U9", "add `U9=YOUR-LOGIN` to FRANKIE_SLACK_USERS"),
    ],
)
async def test_a_mistake_is_explained_and_nothing_is_stored(slack, typed, by, said):
    answer = await send(slack, typed, by)

    assert answer.status == 200
    assert said in answer.text
    assert await slack.store.rows() == []


async def test_a_forged_stale_or_unsigned_command_is_refused(slack):
    (headers, body), now = workspace.signed(f"/frankie {URL}", "U1"), workspace.clock.now()
    answers = [
        await slack.receive(headers, body + b"9", now),
        await slack.receive(headers, body, now + 302),
        await slack.receive(headers, body, now - 302),
        await slack.receive({}, body, now),
        await slack.receive(headers | {"x-slack-signature": "v0=\xe9"}, body, now),
        await slack.receive(headers | {"x-slack-request-timestamp": "nan"}, body, now),
        await replace(slack, secret=b"").receive(headers, body, now),
    ]

    assert {answer.status for answer in answers} == {401}
    assert await slack.store.rows() == []


async def test_a_replay_within_the_five_minutes_acts_once(slack):
    signed, now = workspace.signed(f"/frankie {URL}", "U1"), workspace.clock.now()

    assert [(await slack.receive(*signed, now + delay)).woken for delay in (0, 60)] == [(KEY,), ()]
    assert len(await slack.store.requests(KEY)) == 1


async def test_a_github_that_never_answers_does_not_keep_slack_waiting(slack):
    answer = await send(replace(slack, locate=lambda *_: asyncio.Event().wait()), f"/frankie {URL}")

    assert (answer.status, answer.text) == (200, chat.GITHUB_IS_SILENT)
    assert await slack.store.rows() == []
