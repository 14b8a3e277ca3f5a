"""The dashboard's pages in a browser, on stored runs."""

import sqlite3
from contextlib import closing

import pytest
from yarl import URL

from app.clock import SystemClock
from app.settings import Settings
from app.store.sqlite import SqliteStore
from handlers.dashboard.server import serving
from pipeline.engine.journal import Answered, Replied
from pipeline.errors import Unavailable
from pipeline.facts import Feedback, Spec
from pipeline.messages import stops
from pipeline.ports.model import Usage
from pipeline.ports.store import AuditEntry
from pipeline.run import State
from tests.browser import browsing
from tests.dashboard import PHONE, check_layout, dashboard
from tests.handlers.stored import (
    HOSTILE,
    exchange,
    keep,
    keep_hostile_runs,
    keep_in,
    result_block,
    started,
    tool_call,
)
from tests.runs import run_in

pytestmark = pytest.mark.slow


@pytest.fixture
def settings(tmp_path):
    return Settings.model_construct(home=tmp_path)


@pytest.fixture
async def store(settings):
    with closing(SqliteStore(settings.store_file)) as store:
        yield store


def titled(title, state=State.READY, **facts):
    return run_in(state, frozen=Spec(f"## From the pull request\n\n# {title}", ""), **facts)


async def test_live_pages_change_in_place_and_stay_live(settings, store):
    turns = [started()]
    for number in range(40):
        turns += exchange(f"make part-{number}", "Done.")
    await keep(store, "acme/calc#1", titled("Add double"), journals={"w": turns})

    async with dashboard(settings) as page:
        await page.clock.install()
        await page.reload()
        await page.get_by_role("button", name="Live: off").click()
        await page.get_by_role("searchbox").fill("half a wor")
        await page.get_by_role("heading", name="Runs").click()  # It is kept without the focus too.
        await keep(store, "acme/calc#2", titled("Add half"))
        await page.clock.run_for(10_000)
        await page.get_by_text("Add half").wait_for()
        assert await page.get_by_role("searchbox").input_value() == "half a wor"

        await page.get_by_text("Add double").click()
        await page.get_by_role("link", name="Builder").click()
        await page.get_by_role("button", name="Live: on").wait_for()
        await page.get_by_text("System prompt").click()
        await page.click("#step-30 summary")
        place = await page.locator("#step-30").bounding_box()
        more = {"w": exchange("make the-last-part", "Done.")}
        await keep(store, "acme/calc#1", titled("Add double"), journals=more)
        await page.clock.run_for(10_000)
        await page.get_by_text("the-last-part").wait_for()

        assert await page.get_by_text("Be careful.").is_visible()
        assert not await page.locator("#step-30 .result").is_visible()
        assert await page.locator("#step-30").bounding_box() == place


async def test_each_result_is_under_its_own_call_and_failures_are_a_click_away(settings, store):
    calls = [tool_call("lint", "make lint"), tool_call("test", "make test")]
    results = [
        result_block("test", "\x1b[31mFAILED\x1b[0m test_half\n[exit status 1]"),
        result_block("lint", "All is tidy."),
    ]
    turns = [started()]
    for number in range(100):
        turns += exchange(f"cat part-{number}.py", "A part.")
    turns += [Replied(2, calls, Usage(), 0.01), Answered(3, results)]
    path = await keep(store, "acme/calc#1", titled("Add half"), journals={"w": turns})

    async with dashboard(settings) as page:
        await page.goto(f"{path}/transcript?worker=w")
        assert "1 failed call" in await page.inner_text("#failures")
        await page.click("#failures a")

        failed = page.locator(".failed:target")
        assert "make test" in await failed.locator("summary").inner_text()
        assert await failed.locator(".result").inner_text() == "FAILED test_half\n[exit status 1]"
        assert "All is tidy." in await page.locator(".call", has_text="make lint").inner_text()
        await check_layout(page, "transcript")


async def test_a_title_is_found_as_the_list_shows_it(settings, store):
    await keep(store, "acme/calc#1", titled("Make `half` exact"))
    await keep(store, "acme/calc#2", titled("Add double"))

    async with dashboard(settings) as page:
        await page.get_by_role("searchbox").fill("make HALF exact")
        await page.keyboard.press("Enter")
        await page.wait_for_url("**/?q=*")
        assert await page.locator(".run b").all_inner_texts() == ["Make half exact"]

        await keep(store, "acme/calc#2", titled("Make half exact, again"))
        await page.reload()
        assert await page.locator(".run").count() == 2


async def test_advice_is_given_only_where_it_applies(settings, store):
    stopped = {"state": State.NEEDS_HUMAN, "handoff": stops.handed_off("Which order?")}
    still_open = await keep(store, "acme/calc#1", titled("Sort", **stopped))
    closed = await keep(store, "acme/calc#2", titled("Sort", closed=True, **stopped))
    local = await keep_in(settings.builds_file, "local/calc#3", titled("Sort", **stopped))

    async with dashboard(settings) as page:
        reports = {}
        for path in (still_open, closed, local):
            await page.goto(path)
            reports[path] = await page.inner_text("#report")
            await check_layout(page, f"stopped-{path[-1]}")

    assert "Answer in a comment" in reports[still_open]
    assert reports[closed].split() == ["Report", "Which", "order?"]
    assert "run frankie build again" in reports[local]
    assert "comment" not in reports[local]


async def test_a_paused_run_says_so_and_its_timeline_is_in_plain_words(settings, store):
    def entry(event, detail="", cost=0):
        model = "a-model" if cost else ""
        return AuditEntry(1, "frankie", event, detail, State.BUILDING, "", "", 1, model, cost)

    audit = [
        entry("triaged", "inline:3000000026: to fix"),
        entry("sleep", cost=0.25),
        entry("diagnosed", "changes: ours", cost=0.5),
    ]
    comment = Feedback("inline:3000000026", "reviewer", "Rename it.", 1)
    paused = titled("Sort", State.BUILDING, paused=True, items=(comment,))
    await keep(store, "acme/calc#1", paused, audit=audit)

    async with dashboard(settings) as page:
        await page.locator(".run", has_text="Paused").click()
        assert await page.inner_text("#standing .badge") == "Paused"
        timeline = await page.inner_text("#timeline")
        await check_layout(page, "paused")

    assert "A comment on the code by reviewer will be fixed" in timeline
    assert "changes fails because of this change" in timeline
    assert "Sleep" not in timeline
    assert "$0.75 so far" in timeline


async def test_anyone_elses_text_stays_text_and_fits_a_phone(settings, store):
    runs = await keep_hostile_runs(store)
    transcript = f"{runs[0]}/transcript?worker=w"
    bad_state = str(URL("/").with_query(state=HOSTILE))
    planted = "body script, main img, main [href^='/planted'], details details"

    async with dashboard(settings, viewport=PHONE) as page:
        assert "token" not in page.url
        for path in ["/", "/scorecard", *runs, transcript, bad_state]:
            await page.goto(path)

            assert '<script>document.title="run"</script>' in await page.inner_text("main")
            assert await page.locator(planted).count() == 0
            assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


async def test_a_page_with_nothing_to_show_says_why(settings, store, monkeypatch):
    async def says(path, status, words, name):
        assert (await page.goto(path)).status == status
        assert words in await page.inner_text("main")
        await check_layout(page, name)

    async def outage(*arguments):
        raise Unavailable("AWS dynamodb cannot be reached")

    async with dashboard(settings) as page:
        await says("/", 200, "No runs yet", "no-runs")
        await says("/scorecard", 200, "No scores yet", "no-scores")
        path = await keep(store, "acme/calc#1", titled("Add double"))
        await says("/?q=triple", 200, "No run matches", "no-match")
        await says("/?state=done", 400, "The states are", "400")
        await says("/runs/1/1", 404, "no such page", "404")

        with closing(sqlite3.connect(settings.store_file)) as db:
            db.execute("DROP TABLE audit")
        await says(path, 500, "frankie dashboard", "500")

        monkeypatch.setattr(SqliteStore, "rows", outage)
        await says("/", 503, "cannot be reached. Reload", "503")


async def test_a_browser_that_is_refused_is_told_how_to_get_in(settings):
    # With a login to offer, a browser shows the refusal and not its own dialog.
    wrong_login = {"http_credentials": {"username": "", "password": "wrong"}}
    async with (
        serving(settings, SystemClock(), "127.0.0.1", 0) as link,
        browsing(**wrong_login) as page,
    ):
        origin = URL(link).origin()
        for address, status, advice in (
            (origin, 401, "Open the link that frankie dashboard printed"),
            (origin.with_host("other.localhost"), 403, "FRANKIE_DASHBOARD_URL"),
        ):
            assert (await page.goto(str(address))).status == status
            assert advice in await page.inner_text("body")
            assert "sans-serif" in await page.evaluate("getComputedStyle(document.body).font")
            await check_layout(page, str(status))
