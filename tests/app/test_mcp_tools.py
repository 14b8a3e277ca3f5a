import asyncio
import os
import signal
import sys
import urllib.request
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from app.mcp_grants import McpGrant
from app.mcp_tools import mcp_tools
from app.settings import load_settings
from pipeline.errors import UserError

pytestmark = pytest.mark.slow

SERVER = (sys.executable, str(Path(__file__).with_name("mcp_server.py")))


def granted(repo="Acme/Calc", **grant):
    return mcp_tools(
        {"db": McpGrant(repos=["acme/*"], tools=["look", "die"], seconds=120, **grant)}, repo
    )


@asynccontextmanager
async def http_server(port=0, *options):
    process = await asyncio.create_subprocess_exec(
        *SERVER, str(port), *options, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield int(await process.stdout.readline())
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_a_stdio_server_gets_only_its_own_secret_keeps_it_and_is_restarted(monkeypatch):
    monkeypatch.setenv("FRANKIES_OWN", "key")
    async with granted(command=SERVER, env={"TOKEN": "hunter2-hunter2"}) as (die, look):
        assert (die.name, look.name, look.read_only) == ("mcp__db__die", "mcp__db__look", True)
        first, *rest = (await look.call({}))[0].split()
        assert rest == ["[redacted]", "None"]
        os.kill(int(first), signal.SIGKILL)
        second = (await look.call({}))[0].split()[0]
        assert second.isdigit() and second != first
        text, failed = await die.call({})
        assert failed and "The MCP server db failed" in text and "may or may not" in text
        last = (await look.call({}))[0].split()[0]
    assert last.isdigit() and not Path("/proc", last).exists()


async def test_an_http_server_gets_its_header_fails_clearly_while_down_and_is_found_again():
    async with http_server() as port:
        opened = granted(
            url=f"http://127.0.0.1:{port}/mcp", headers={"Authorization": "Bearer hunter2-hunter2"}
        )
        _, look = await opened.__aenter__()
        assert (await look.call({}))[0].endswith(" [redacted] None")
    text, failed = await look.call({})
    assert failed and "The MCP server db failed" in text
    async with http_server(port):
        assert (await look.call({}))[1] is False
        await opened.__aexit__(None, None, None)


@pytest.mark.parametrize("way", ["oauth", "token_command"])
async def test_an_expired_token_is_renewed_in_mid_round_and_never_shown(way):
    async with http_server(0, "expiring") as port:
        url = f"http://127.0.0.1:{port}"
        fetch = (
            "import json, urllib.request as web;"
            f"print(json.load(web.urlopen('{url}/token'))['access_token'])"
        )
        ways = {
            "oauth": {"issuer": url, "client_id": "frankie", "client_secret": "hunter2-hunter2"},
            "token_command": [sys.executable, "-c", fetch],
        }
        grant = McpGrant(
            repos=["*"], tools=["look", "drop_table"], url=f"{url}/mcp", **{way: ways[way]}
        )
        async with mcp_tools({"db": grant}, "acme/calc") as (drop_table, look):
            assert (await look.call({}))[0].endswith("[redacted] None")
            urllib.request.urlopen(f"{url}/expire").close()
            assert await drop_table.call({}) == ("Dropped.", False)
            assert "secret-token" not in (await look.call({}))[0]


async def test_a_judge_gets_only_the_tools_that_are_granted_as_read_only():
    grants = {
        "db": McpGrant(repos=["*"], tools=["die"], read_only_tools=["look"], command=SERVER),
        "other": McpGrant(repos=["*"], tools=["die"], command=["/no/such/server"]),
    }
    async with mcp_tools(grants, "acme/calc", read_only=True) as tools:
        assert [tool.name for tool in tools] == ["mcp__db__look"]


async def test_a_server_that_cannot_start_stops_nothing_but_its_own_tools():
    async with granted(command=["/no/such/server"]) as (look, _):
        text, failed = await look.call({})
    assert failed and "No such file" in text


async def test_another_repository_gets_nothing():
    async with granted("other/calc", command=SERVER) as tools:
        assert tools == []


def test_a_mistake_in_a_grant_is_named_without_its_secret(monkeypatch, tmp_path):
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    (tmp_path / ".env").write_text(
        'FRANKIE_MCP_SERVERS=\'{\n"db": {"repos": ["*"], "tools": ["a"], '
        '"command": ["x"], "envs": {"T": "hunter2"}}}\''
    )
    with pytest.raises(UserError, match=r"(?i)FRANKIE_MCP_SERVERS.*envs") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)
