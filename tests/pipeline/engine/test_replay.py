"""A recorded run replays with no model behind it."""

from contextlib import aclosing

import vcr
from pydantic import SecretStr

from app.claude import Claude
from app.settings import Settings
from evals.replies import BUILDER, run, write
from evals.simulator.model.script import Script, call
from evals.simulator.model.server import KEY, ModelServer
from pipeline.engine.meter import Meter

RECORDER = vcr.VCR(
    filter_headers=["authorization", "x-api-key"], match_on=["method", "uri", "body"]
)


async def test_a_run_is_recorded_without_the_key_and_replayed_with_the_server_stopped(
    rig, tmp_path
):
    async def work(id, key):
        settings = Settings.model_construct(
            anthropic_api_key=SecretStr(key), anthropic_base_url=server.url
        )
        async with aclosing(Claude(settings, 120)) as claude:
            rig.meter = Meter(claude, rig.store, rig.lease, rig.clock, 0)
            return await rig.run(id=id)

    server, file = ModelServer(rig.clock, script := Script()), tmp_path / "run.yaml"
    script.will(
        BUILDER, write("a.py", "print(6 * 7)\n"), run("cat a.py"), call(BUILDER, summary="Done.")
    )
    async with server.running():
        with RECORDER.use_cassette(str(file), record_mode="once"):
            recorded = await work("recorded", KEY)
    with RECORDER.use_cassette(str(file), record_mode="none") as cassette:
        replayed = await work("replayed", "another-key")
    assert (cassette.play_count, len(server.exchanges)) == (3, 3)
    assert (replayed.messages, replayed.patch, replayed.cost) == (
        recorded.messages,
        recorded.patch,
        recorded.cost,
    )
    assert b"6 * 7" in replayed.patch and KEY not in file.read_text()
