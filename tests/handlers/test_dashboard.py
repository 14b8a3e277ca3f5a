"""The dashboard, on stored runs."""

import asyncio
from contextlib import closing

import aiohttp
import pytest
from pydantic import SecretStr
from yarl import URL

from app.clock import SystemClock
from app.settings import Settings
from app.store.sqlite import SqliteStore
from handlers.dashboard import access, markup
from handlers.dashboard.server import serving
from pipeline.errors import UserError
from pipeline.run import Run, State
from tests.browser import browsing
from tests.handlers.stored import HOSTILE, exchange, keep, keep_hostile_runs, keep_in, started
from tests.kit import FRANKIE
from tests.runs import run_in

TOKEN = "sixteen-letters!"


@pytest.fixture
def settings(tmp_path):
    return Settings.model_construct(home=tmp_path)


@pytest.fixture
async def store(settings):
    with closing(SqliteStore(settings.store_file)) as store:
        yield store


@pytest.fixture
async def url(settings):
    async with serving(settings, SystemClock(), "127.0.0.1", 0) as url:
        yield url


async def fetch(url, method="GET", **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status, await response.text(), response.headers


@pytest.mark.parametrize(
    "address", ["0.0.0.0", "::", "", "192.0.2.1", "example.com", "127.0.0.1.example.com"]
)
def test_any_address_but_loopback_needs_a_token_that_cannot_be_guessed(address):
    for token in ("", "short"):
        with pytest.raises(UserError, match="FRANKIE_DASHBOARD_TOKEN"):
            access.check_exposure(address, token)
    access.check_exposure(address, TOKEN)


async def test_on_loopback_a_foreign_host_header_is_refused(url):
    own = ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8090"]
    foreign = [
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com:8090",
        "localhost:1@example.com",
    ]

    statuses = [(await fetch(url, headers={"Host": host}))[0] for host in own + foreign]

    assert statuses == [200] * len(own) + [403] * len(foreign)


async def test_with_a_token_nothing_is_served_without_it(tmp_path):
    settings = Settings.model_construct(home=tmp_path, dashboard_token=SecretStr(TOKEN))
    wrong = [
        "",
        "Bearer ",
        f"Bearer {TOKEN}x",
        "Bearer é",
        "Basic !a",
        aiohttp.encode_basic_auth(TOKEN, ""),
    ]
    right = [f"Bearer {TOKEN}", aiohttp.encode_basic_auth("anyone", TOKEN)]
    async with serving(settings, SystemClock(), "127.0.0.1", 0) as url:
        for path in ("/", "/scorecard", "/static/style.css"):
            statuses = [
                (await fetch(url + path, headers={"Authorization": value}))[0]
                for value in wrong + right
            ]
            assert statuses == [401] * len(wrong) + [200] * len(right)


@pytest.mark.parametrize(
    ("method", "path", "status", "said"),
    [
        ("GET", "/", 200, "No runs yet"),
        ("GET", "/scorecard", 200, "No scores yet"),
        ("GET", "/?page=-1&q=%00", 200, "No runs yet"),
        ("GET", "/?state=done", 400, "The states are"),
        ("GET", "/runs/1/1", 404, "no such page"),
        ("GET", f"/runs/{10**30}/1", 404, "no such page"),
        ("POST", "/", 405, "Not Allowed"),
    ],
)
async def test_every_answer_explains_itself_and_forbids_scripts(url, method, path, status, said):
    answer = await fetch(url + path, method)

    assert (answer[0], said in answer[1]) == (status, True)
    assert answer[2]["Content-Security-Policy"].startswith("default-src 'none'; style-src 'self';")


async def test_long_lists_and_transcripts_come_in_pages(url, store):
    journal = [started(), *(entry for n in range(60) for entry in exchange(f"command-{n}.", ""))]
    paths = [await keep(store, f"acme/calc#{n}", run_in(State.READY), at=n) for n in range(1, 52)]
    long = await keep(store, "acme/web#1", Run(), journals={"w": journal})

    first, last = [(await fetch(f"{url}/?state=ready&page={page}"))[1] for page in (1, 99)]
    assert [f'"{path}"' in first for path in paths] == [False] + [True] * 50
    assert f'"{paths[0]}"' in last
    first, last = [
        (await fetch(f"{url}{long}/transcript?worker=w&page={page}"))[1] for page in (1, 2)
    ]
    assert ("command-59." in first, "command-59." in last) == (False, True)
    assert (await fetch(f"{url}{long}/transcript?worker=other"))[0] == 404


async def test_the_first_local_build_appears_without_a_restart(url, settings):
    await fetch(url)
    path = await keep_in(settings.builds_file, "local/calc#9", run_in(State.READY))

    assert path in (await fetch(url))[1]
    assert "A local build" in (await fetch(url + path))[1]


async def test_a_live_page_reloads_itself_and_keeps_its_filter(url):
    _, still, headers = await fetch(f"{url}/?state=ready")
    assert ('href="?state=ready&amp;live=1"' in still, headers.get("Refresh")) == (True, None)

    _, live, headers = await fetch(f"{url}/?state=ready&live=1")
    assert ('href="?state=ready"' in live, headers["Refresh"]) == (True, "10")


async def test_a_port_in_use_is_one_clear_error(url, settings):
    with pytest.raises(UserError, match=r"in use\. Check the address and --port"):
        async with serving(settings, SystemClock(), "127.0.0.1", URL(url).port):
            pass


def test_markdown_that_was_not_escaped_still_makes_no_link_and_no_attribute():
    html = markup.comment(
        f"{HOSTILE}\n\n<details open ontoggle=x>\n\n<https://example.com>\n\n[a]\n\n[a]: /planted"
    )

    assert not any(tag in html for tag in ("<a", "<img", "<script", "<details "))


@pytest.mark.slow
async def test_anyone_elses_text_stays_text_and_fits_a_phone(url, store):
    runs = await keep_hostile_runs(store)
    async with browsing(viewport={"width": 360, "height": 700}) as page:
        for path in [
            "/",
            "/scorecard",
            *runs,
            f"{runs[0]}/transcript?worker=w",
            str(URL("/") % {"state": HOSTILE}),
        ]:
            await page.goto(url + path)

            assert '<script>document.title="run"</script>' in await page.inner_text("main")
            assert (
                await page.locator(
                    "script, main img, [href*=planted]:not(.live), details details"
                ).count()
                == 0
            )
            assert await page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
async def test_the_command_serves_on_loopback_and_stops_cleanly(tmp_path):
    process = await asyncio.create_subprocess_exec(
        FRANKIE,
        "dashboard",
        "--port",
        "0",
        env={"FRANKIE_HOME": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        url = (await process.stdout.readline()).decode().split()[-1]
        assert (URL(url).host, (await fetch(url))[0]) == ("127.0.0.1", 200)
    finally:
        process.terminate()
    assert await process.wait() == 0
