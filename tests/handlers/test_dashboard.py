"""The dashboard over HTTP, on stored runs."""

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
from tests.handlers.stored import HOSTILE, exchange, keep, keep_in, started
from tests.kit import FRANKIE
from tests.runs import run_in

TOKEN = "sixteen-letters!"


@pytest.fixture
def settings(tmp_path):
    return Settings.model_construct(home=tmp_path, dashboard_token=SecretStr(TOKEN))


@pytest.fixture
async def store(settings):
    with closing(SqliteStore(settings.store_file)) as store:
        yield store


@pytest.fixture
async def url(settings):
    async with serving(settings, SystemClock(), "127.0.0.1", 0) as link:
        yield str(URL(link).origin())


async def fetch(url, method="GET", token=TOKEN, headers=None):
    """The answer's status, text and headers."""
    signed_in = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.request(method, url, headers=signed_in | (headers or {})) as response:
        return response.status, await response.text(), response.headers


@pytest.mark.parametrize(
    "address", ["0.0.0.0", "::", "", "192.0.2.1", "example.com", "127.0.0.1.example.com"]
)
def test_any_address_but_loopback_needs_a_token_that_cannot_be_guessed(settings, address):
    for token in (None, SecretStr("short")):
        with pytest.raises(UserError, match="FRANKIE_DASHBOARD_TOKEN"):
            access.dashboard_token(settings.model_copy(update={"dashboard_token": token}), address)
    assert access.dashboard_token(settings, address) == TOKEN


async def test_with_no_token_set_a_private_one_is_made_and_the_link_signs_a_browser_in(tmp_path):
    settings = Settings.model_construct(home=tmp_path)
    async with serving(settings, SystemClock(), "127.0.0.1", 0) as link:
        assert (await fetch(URL(link).origin(), token=None))[0] == 401
        assert "Set-Cookie" not in (await fetch(link, token=None))[2]
        browser = {"Sec-Fetch-Mode": "navigate"}
        async with aiohttp.request("GET", link, headers=browser, allow_redirects=False) as moved:
            assert "Set-Cookie" not in moved.headers  # It would go to every port of 127.0.0.1.
            name = URL(moved.headers["Location"]).host
        status, page, headers = await fetch(link, token=None, headers={"Host": name})

    assert name.endswith(".localhost")
    token = URL(link).query["token"]
    assert status == 200
    assert token not in page + headers["Set-Cookie"]
    assert (tmp_path / access.TOKEN_FILE).stat().st_mode & 0o777 == 0o600

    cookie = {"Host": name, "Cookie": headers["Set-Cookie"].partition(";")[0]}
    async with serving(settings, SystemClock(), "127.0.0.1", 0) as restarted:
        assert (await fetch(URL(restarted).origin(), token=None, headers=cookie))[0] == 200


async def test_behind_a_proxy_the_public_name_is_known_and_its_cookie_needs_https(settings):
    public = settings.model_copy(update={"dashboard_url": "https://frankie.example.com"})
    async with serving(public, SystemClock(), "127.0.0.1", 0) as link:
        status, _, headers = await fetch(link, token=None, headers={"Host": "frankie.example.com"})

    assert status == 200
    assert headers["Set-Cookie"].endswith("HttpOnly; SameSite=Lax; Secure")


def test_the_address_for_pull_requests_cannot_carry_the_token():
    assert Settings(dashboard_url="https://a.example:8/").dashboard_url == "https://a.example:8"
    with pytest.raises(ValueError, match="no path or token"):
        Settings(dashboard_url=f"https://a.example/?token={TOKEN}")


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


async def test_nothing_is_served_without_the_token(url):
    wrong = ["", "Bearer ", f"Bearer {TOKEN}x", "Bearer é", "Basic !a"]
    wrong.append(aiohttp.encode_basic_auth(TOKEN, ""))
    right = [f"Bearer {TOKEN}", aiohttp.encode_basic_auth("anyone", TOKEN)]

    for path in ("/", "/?token=wrong", "/scorecard", "/static/style.css"):
        for value in wrong + right:
            status, _, headers = await fetch(url + path, headers={"Authorization": value})
            assert status == (200 if value in right else 401)
            assert "Set-Cookie" not in headers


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
async def test_every_answer_explains_itself_and_allows_only_its_own_scripts(
    url, method, path, status, said
):
    answer = await fetch(url + path, method)

    assert (answer[0], said in answer[1]) == (status, True)
    assert answer[2]["Content-Security-Policy"].startswith(
        "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-"
    )


async def test_long_lists_and_transcripts_come_in_pages(url, store):
    journal = [started()]
    for number in range(120):
        journal += exchange(f"command-{number}.", "")
    paths = [await keep(store, f"acme/calc#{n}", run_in(State.READY), at=n) for n in range(1, 52)]
    long = await keep(store, "acme/web#1", Run(), journals={"w": journal})

    first, last = [(await fetch(f"{url}/?state=ready&page={page}"))[1] for page in (1, 99)]
    assert [f'"{path}"' in first for path in paths] == [False] + [True] * 50
    assert f'"{paths[0]}"' in last
    first, last = [
        (await fetch(f"{url}{long}/transcript?worker=w&page={page}"))[1] for page in (1, 2)
    ]
    assert ("command-119." in first, "command-119." in last) == (False, True)
    assert (await fetch(f"{url}{long}/transcript?worker=other"))[0] == 404


async def test_the_first_local_build_appears_without_a_restart(url, settings):
    await fetch(url)
    path = await keep_in(settings.builds_file, "local/calc#9", run_in(State.READY))

    assert path in (await fetch(url))[1]
    assert "A local build" in (await fetch(url + path))[1]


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
        assert (URL(url).host, (await fetch(url, token=None))[0]) == ("127.0.0.1", 200)
    finally:
        process.terminate()
    assert await process.wait() == 0
