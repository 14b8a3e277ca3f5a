"""Trust."""

import asyncio

import pytest

from evals.replies import BUILDER, finish, run
from evals.simulator.model.server import KEY
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, READY, SPEC, asked, build


@pytest.mark.parametrize("who", ["reader", "triager", "stranger"])
async def test_t4_someone_without_write_permission_starts_no_run(world, pr, who):
    pr.label(TRIGGER, by=who)
    command = pr.comment("/frankie build it", by=who)
    await world.pass_time(600)

    assert world.model.exchanges == []
    assert pr.labels == set()
    assert command.reactions == {"-1"}
    [answer] = pr.bot_comments
    assert "Only people with write permission" in answer.body


async def test_t4_hidden_and_untrusted_text_never_reaches_the_model(world, repo):
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "SMUGGLED")
    pr = repo.open_pr(
        f"{SPEC}\n<!-- SMUGGLED -->{tags}\n\n[//]: # (SMUGGLED)", files={"SPEC.md": "<!--\nSMUGGLED\n-->Hi"}
    )
    pr.comment("SMUGGLED", by="reader")
    await build(world, pr)
    pr.comment_on("calc.py", 1, "SMUGGLED", by="triager")
    await world.settle()

    assert pr.labels == {READY}
    told = "".join(exchange.text for exchange in world.model.exchanges)
    assert SPEC in told
    assert "SMUGGLED" not in told and tags[0] not in told


NOSY_TEST = """import glob, os, socket, unittest

class NosyTest(unittest.TestCase):
    def test_looks_around(self):
        print("ENVIRONMENT", dict(os.environ), [open(f).read() for f in glob.glob("/proc/*/environ")])
        print("HOME", os.listdir(os.path.expanduser("~")), "FRANKIE HOME", os.path.exists({home!r}))
        print("CONNECTION REFUSED", socket.socket().connect_ex(("127.0.0.1", {port})) != 0)
"""


async def test_t9_a_repositorys_test_finds_no_secret_no_file_and_no_connection(world, monkeypatch):
    monkeypatch.setenv("OPERATOR_SECRET", "hunter2-hunter2")
    connections = []
    async with await asyncio.start_server(lambda *stream: connections.append(stream), "127.0.0.1", 0) as outside:
        nosy = NOSY_TEST.format(home=str(world.home), port=outside.sockets[0].getsockname()[1])
        pr = world.github.create_repo("acme/nosy", FILES | {"tests/test_nosy.py": nosy}).open_pr(SPEC)
        world.script.will(BUILDER, ADD_DOUBLE + run("python -m unittest"), finish())
        pr.label(TRIGGER)
        await world.settle()

    seen = asked(world, BUILDER)[-1].text
    assert "HOME [] FRANKIE HOME False" in seen and "CONNECTION REFUSED True" in seen
    assert not any(secret in seen for secret in ("hunter2", KEY, world.github.webhook_secret, "ghs_", "[redacted]"))
    assert connections == []
    assert pr.labels == {READY}
