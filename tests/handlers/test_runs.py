"""`frankie runs`, `show` and `cancel`, on stored runs."""

import json
import time
from contextlib import closing

import pytest
from msgspec import structs

from app.clock import SystemClock
from app.settings import Settings
from app.store.dynamodb import DynamoStore
from app.store.sqlite import SqliteStore
from handlers.runs.catalog import open_catalog
from handlers.runs.printing import Printer
from handlers.runs.transcript import Transcript
from pipeline.engine.journal import HookEnded, Replied, Told
from pipeline.errors import UserError
from pipeline.facts import SpecReview
from pipeline.messages import stops
from pipeline.ports.model import Usage
from pipeline.run import Run, Stage, State
from tests.aws.emulator import variables
from tests.handlers.stored import exchange, keep, keep_hostile_runs, keep_in, started
from tests.kit import frankie
from tests.runs import run_in

READY = run_in(State.READY)


@pytest.fixture
def settings(tmp_path):
    return Settings.model_construct(home=tmp_path)


@pytest.fixture
async def store(settings):
    with closing(SqliteStore(settings.store_file)) as store:
        yield store


@pytest.fixture
async def ask(settings, capsys):
    async def ask(command, *arguments, as_json=True):
        with open_catalog(settings) as catalog:
            await getattr(Printer(catalog, SystemClock(), as_json), command)(*arguments)
        output = capsys.readouterr().out
        return json.loads(output) if as_json else output

    return ask


@pytest.mark.parametrize(
    ("run", "due_in", "said"),
    [
        (run_in(State.BUILDING, stage=Stage.VERIFY), 0, "Working: Verify locally"),
        (
            run_in(State.BUILDING, awaiting=stops.awaited_checks(["a\\_b"])),
            60,
            "Waiting for CI: `a\\_b`",
        ),
        (
            run_in(State.BUILDING, awaiting=stops.awaited_end_of("max_tokens")),
            60,
            "Waiting for another try (max_tokens)",
        ),
        (
            run_in(State.SPEC_INCOMPLETE, review=SpecReview(gaps=("Why?", "How?"))),
            None,
            "Waiting for an answer: Why? (and 1 more)",
        ),
        (
            run_in(State.NEEDS_HUMAN, handoff=stops.handed_off("Which?\nMore.")),
            None,
            "Waiting for a person: Which?",
        ),
        (READY, None, "Waiting for a person's review"),
        (run_in(State.READY, closed=True, merged=True), None, "Merged"),
        (run_in(State.CANCELLED), None, "Stopped, until someone starts it again"),
        (
            run_in(State.BUILDING, paused=True),
            None,
            "Waiting for someone to comment `/frankie resume`",
        ),
        (Run(), 0, "Waiting for a worker"),
    ],
)
async def test_each_run_says_what_it_is_waiting_for(store, ask, run, due_in, said):
    await keep(store, "acme/calc#1", run, due_at=None if due_in is None else time.time() + due_in)

    assert [found["waiting"] for found in (await ask("runs", None, "", 50))["runs"]] == [said]


async def test_a_run_that_nothing_has_picked_up_does_not_pass_for_working(store, ask):
    await keep(store, "acme/calc#1", run_in(State.BUILDING), at=1000, due_at=1000)

    assert "Is Frankie running?" in await ask("runs", None, "", 50, as_json=False)


async def test_runs_are_listed_latest_first_with_local_builds_and_can_be_narrowed(
    settings, store, ask
):
    await keep(store, "acme/calc#1", READY, at=1)
    await keep_in(settings.builds_file, "local/calc#9", READY, at=2)
    await keep(store, "acme/web#1", run_in(State.NEEDS_HUMAN), at=3)

    async def names(*arguments):
        return [found["run"] for found in (await ask("runs", *arguments))["runs"]]

    assert await names(None, "", 0) == ["acme/web#1", "local/calc#9", "acme/calc#1"]
    assert await names("NEEDS HUMAN", "", 0) == ["acme/web#1"]
    assert await names("ready", "ACME/", 0) == ["acme/calc#1"]
    assert "1 needs-human, 2 ready. These are the latest 1" in await ask(
        "runs", None, "", 1, as_json=False
    )
    with pytest.raises(UserError, match="The states are: needs-human, "):
        await names("done", "", 0)


@pytest.mark.parametrize(
    "name",
    [
        "acme/calc#12",
        " Acme/Calc#12 ",
        "https://github.com/acme/calc/pull/12",
        "github.com/acme/calc/pull/12/files?w=1",
        "https://git.example.com/acme/calc/pull/12#issuecomment-1",
    ],
)
async def test_a_run_is_named_as_people_paste_it(store, ask, name):
    await keep(store, "acme/calc#12", READY)
    await keep(store, "acme/calc#1", READY)

    assert (await ask("show", name))["url"] == "https://github.com/acme/calc/pull/12"


async def test_an_unknown_name_lists_the_known_ones_of_its_repository_first(store, ask):
    with pytest.raises(UserError, match="no runs yet"):
        await ask("show", "acme/calc#2")
    await keep(store, "acme/calc#1", READY, at=1)
    for number in range(25):
        await keep(store, f"acme/web#{number}", READY)

    with pytest.raises(UserError, match=r"The runs are: acme/calc#1, acme/web#24, .* and 6 more"):
        await ask("show", "acme/calc#2")
    with pytest.raises(UserError, match="owner/name#N"):
        await ask("cancel", "1", 0)


async def test_a_transcript_keeps_what_came_before_a_fresh_history(store, ask):
    entries = [
        started("First."),
        *exchange("make", "no rule", failed=True),
        started("Second."),
        *exchange("ls", "a"),
    ]
    await keep(store, "acme/calc#1", READY, journals={"implement-1": entries})

    found = await ask("transcript", "acme/calc#1", "1")

    assert (found["turns"], found["tokens_in"], found["cost"], found["outcome"]) == (
        2,
        220,
        0.5,
        "unfinished",
    )
    assert [
        (part["heading"], part["text"])
        for part in found["parts"]
        if part["kind"] in ("told", "error")
    ] == [
        ("Brief", "First."),
        ("Error from exec_run", "no rule"),
        ("Brief", "Second."),
    ]
    with pytest.raises(UserError, match=r"It has: 1 \(implement-1\)"):
        await ask("transcript", "acme/calc#1", "2")


def test_a_transcript_shows_all_that_the_engine_told_the_model():
    transcript = Transcript("w", [])
    for entry in (
        structs.replace(started(), recap="So far."),
        Told(2, {}, {"n": "Go on."}),
        HookEnded(3, "Not yet."),
    ):
        transcript.apply(entry)

    assert [part.text for part in transcript.parts()][1:] == [
        "Build it.\n\nSo far.",
        "Go on.",
        "Not yet.",
    ]


def test_a_reply_with_nothing_to_show_still_shows_its_cost():
    transcript = Transcript("w", [])
    transcript.apply(started())
    transcript.apply(Replied(2, [], Usage(), 0.25))

    assert transcript.parts()[-1].cost == 0.25


async def test_no_stored_text_commands_the_terminal(store, ask):
    await keep_hostile_runs(store)
    calls = [
        ("runs", None, "", 50),
        ("transcript", "acme/calc#1", "w"),
        *(("show", f"acme/calc#{n}") for n in "123"),
    ]

    outputs = [await ask(*call, as_json=False) for call in calls]

    assert not {"\x1b", "\x07"} & set("".join(outputs))
    assert all("[red]rich[/red]" in output for output in outputs)


async def test_a_run_with_no_kept_patch_says_so(store, ask):
    await keep(store, "acme/calc#1", READY)

    with pytest.raises(UserError, match="has no kept patch"):
        await ask("patch", "acme/calc#1")


async def test_cancelling_what_is_not_running_stores_nothing(store, ask):
    await keep(store, "acme/calc#1", run_in(State.CANCELLED))

    assert (await ask("cancel", "acme/calc#1", 0))["result"] == "not running"
    assert await store.due(time.time()) == []


@pytest.mark.slow
async def test_the_commands_work_on_the_store_of_a_deployment(aws, tmp_path):
    stack = aws.storage()
    env = {**variables(aws.url), "FRANKIE_AWS_STACK": stack.name, "FRANKIE_HOME": str(tmp_path)}
    with closing(DynamoStore(stack)) as store:
        await keep(
            store, "acme/calc#1", run_in(State.BUILDING, awaiting="CI"), journals={"w": [started()]}
        )

        assert "Waiting for CI" in (await frankie("runs", env=env))[1]
        assert "a-model" in (await frankie("show", "acme/calc#1", env=env))[1]
        assert "is stored" in (await frankie("cancel", "acme/calc#1", "--wait", 0, env=env))[1]
        [row] = await store.rows()
        assert [request.command.verb for request in await store.requests(row.address.key)] == [
            "cancel"
        ]
