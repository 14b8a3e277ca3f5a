"""An MCP server whose tokens expire, as a run meets it."""

import urllib.request

import pytest

from app.mcp_grants import McpGrant
from evals.replies import GATE, question
from evals.simulator.model.script import call, results
from pipeline.run import TRIGGER
from tests import kit
from tests.app.test_mcp_tools import http_server

pytestmark = pytest.mark.slow


@kit.on_both_stores
async def test_the_spec_review_reads_from_a_server_whose_token_expires_meanwhile(world, pr):
    async with http_server(0, "expiring") as port:
        url = f"http://127.0.0.1:{port}"
        grant = McpGrant(
            repos=["acme/calc"],
            url=f"{url}/mcp",
            tools=["drop_table"],
            read_only_tools=["look"],
            oauth={"issuer": url, "client_id": "frankie", "client_secret": "hunter2-hunter2"},
        )
        await world.serve(mcp_servers={"db": grant})
        world.script.will(GATE, asking := kit.Hold(call("mcp__db__look")), question("Which?"))
        pr.label(TRIGGER)
        await asking.reached.wait()
        urllib.request.urlopen(f"{url}/expire").close()
        asking.released.set()
        await world.settle()

    last = kit.asked(world, GATE)[-1]
    offered = [tool["name"] for tool in last.request["tools"] if "mcp" in tool["name"]]
    assert (offered, pr.labels) == (["mcp__db__look"], {kit.SPEC_INCOMPLETE})
    assert "[redacted] None" in results(last.request) and "secret-token" not in last.text
