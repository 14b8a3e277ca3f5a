import pytest

from evals.simulator.model.rules import Cache, prefixes, violations

LONG = "word " * 1000
CALL = {
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "a", "name": "run", "input": {}}],
}
MARK = {"cache_control": {"type": "ephemeral"}}


def said(*texts, role="user"):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def request(**changes):
    system = [{"type": "text", "text": LONG, **MARK}]
    return {
        "model": "a",
        "max_tokens": 9,
        "system": system,
        "messages": [said(LONG)],
        **MARK,
    } | changes


def refusals(asked):
    return list(violations(asked, prefixes(asked), 10_000))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"temperature": 0}, "temperature"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"thinking": {"type": "disabled"}}, "turned off"),
        ({"max_tokens": 200_000}, "max_tokens"),
        ({"output_config": {"effort": "some"}}, "effort"),
        ({"tools": [{"name": "prüfen"}]}, "plain"),
        ({"messages": [said("a"), said("b", role="assistant")]}, "end with a user"),
        (
            {"messages": [said("a"), said("b", role="assistant"), said("c", role="system")]},
            "must follow a user",
        ),
        ({"messages": [said("a"), CALL, said("b")]}, "tool_result"),
        ({"messages": [said(" ")]}, "must contain text"),
        ({"messages": [said(LONG * 10)]}, "too long"),
    ],
)
def test_what_the_real_api_refuses_is_refused(changes, reason):
    assert refusals(request()) == []
    [refusal] = refusals(request(**changes))
    assert reason in refusal


@pytest.mark.parametrize(
    ("changes", "seconds", "parts_read"),
    [
        ({}, 299, 2),
        ({}, 301, 0),
        ({"model": "b"}, 0, 0),
        ({"output_config": {"effort": "low"}}, 0, 1),
        ({"messages": [said(LONG, *"x" * 19)]}, 0, 2),
        ({"messages": [said(LONG, *"x" * 20)]}, 0, 1),
    ],
)
def test_what_a_later_request_reads_from_the_cache(changes, seconds, parts_read):
    cache, first, later = Cache(), request(), request(**changes)
    cache.bill(first, prefixes(first), 0)

    read = cache.bill(later, prefixes(later), seconds)["cache_read_input_tokens"]

    assert read == [0, *(part.tokens for part in prefixes(first))][parts_read]
