import pytest

from pipeline.facts import SpecReview
from pipeline.messages import stops
from pipeline.messages.sticky import sticky
from pipeline.run import State
from tests.pipeline.rules.builders import snapshot
from tests.runs import run_in

ENDS = {
    "Twice what?": run_in(State.SPEC_INCOMPLETE, review=SpecReview(gaps=("Twice what?",))),
    "No key.": run_in(State.NEEDS_HUMAN, handoff=stops.blocked("No key.")),
    "CANCELLED": run_in(State.CANCELLED),
}


@pytest.mark.parametrize("cause", ENDS)
def test_where_nobody_can_comment_it_gives_the_cause_and_no_advice_to_comment(cause):
    on_github, at_terminal = (
        sticky(ENDS[cause], 0, snapshot(takes_comments=can)) for can in (True, False)
    )

    assert "`/frankie`" in on_github
    assert cause in at_terminal and "/frankie" not in at_terminal
