import json

from evals.replies import question
from evals.simulator.model.relay import Relay
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import SPEC, SPEC_INCOMPLETE, sticky


async def test_a_request_waits_in_a_file_for_the_reply_that_is_written_beside_it(
    world, pr, tmp_path
):
    world.model.author = Relay(tmp_path / "relay")
    pr.label(TRIGGER)
    await until((request := tmp_path / "relay/001.request.json").exists)
    assert SPEC in request.read_text()

    (tmp_path / "relay/001.reply.json").write_text(json.dumps(question("Twice what?").content))
    await world.settle()

    assert pr.labels == {SPEC_INCOMPLETE}
    assert "Twice what?" in sticky(pr)
