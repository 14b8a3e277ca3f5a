import asyncio
import os
import signal
import sys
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
async def http_server(port=0):
    process = await asyncio.create_subprocess_exec(
        *SERVER, str(port), stdout=asyncio.subprocess.PIPE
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
