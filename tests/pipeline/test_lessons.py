import pytest

from pipeline.facts import Lesson
from pipeline.side_requests.lessons import MOST_GIVEN, has_lapsed, most_relevant

FILES = {"money.py": b"class Money: ..."}


def lesson(rule, at=0, **cited):
    return Lesson(rule, "writer", at, f"comment:{at}", **cited)


@pytest.mark.parametrize(
    ("cited", "lapsed"),
    [
        ({}, False),
        ({"path": "money.py"}, False),
        ({"path": "money.py", "symbol": "Money"}, False),
        ({"path": "money.py", "symbol": "Cents"}, True),
        ({"path": "cents.py"}, True),
    ],
)
def test_a_lesson_lapses_when_its_code_is_gone(cited, lapsed):
    assert has_lapsed(lesson("Use Decimal.", **cited), FILES) is lapsed


def test_an_old_lesson_on_the_topic_goes_before_many_newer_ones():
    on_topic = lesson("Use Decimal for prices.")
    others = [lesson("Never log tokens.", at) for at in range(1, 100)]
    gone = lesson("Round prices up.", 200, path="gone.py")

    given = most_relevant([on_topic, *others, gone], "Add a discount to prices", FILES)

    assert (given[:2], len(given)) == ((on_topic, others[-1]), MOST_GIVEN)
