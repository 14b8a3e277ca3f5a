"""A stand-in for the model. It can build one example, and says so when asked for anything else."""

from evals import replies
from evals.demo import story
from evals.simulator.model.rules import Json
from evals.simulator.model.script import opening, say
from evals.simulator.model.server import Turn

CANNOT = (
    "The simulator's model is a script. It knows only the example spec and the example review "
    "request, word for word. For anything else, start `frankie simulator --live`."
)
SUMMARY = "Adds `slugify`. A script wrote and reviewed this, and knows only the example."
CHANGES = "# Changes\n\n- Add `slugify`.\n- Add `words`.\n"


async def reply(request: Json) -> Turn:
    """Each reply follows from its request alone, so any number of runs can share the script."""
    tools = {tool["name"] for tool in request.get("tools", ())}
    parts: dict[str, Turn | replies.Reader] = replies.USUAL | {
        replies.GATE: _review_spec,
        replies.BUILDER: _build,
        replies.EXAMINER: _examine,
        replies.FEEDBACK: _triage,
        replies.REVIEWER: _approve,
        replies.CHECKS: replies.blame("person", CANNOT),
        replies.ANSWERER: replies.answer(CANNOT),
        replies.COMMENTER: replies.comment_on_lines(CANNOT),
    }
    for tool, part in parts.items():
        if tool in tools:
            return part if isinstance(part, Turn) else part(request)
    return say(CANNOT)


def _is_about(request: Json, text: str) -> bool:
    return " ".join(text.split()) in " ".join(opening(request).split())


def _review_spec(request: Json) -> Turn:
    if _is_about(request, story.SPEC):
        return replies.accept(*story.CRITERIA)
    if len(request["messages"]) == 1:
        return replies.question(CANNOT)
    # After `--force`, questions are refused. The builder then stops for a person.
    return replies.accept("The change does what the spec asks.", assumptions=[CANNOT])


def _build(request: Json) -> Turn:
    if not _is_about(request, story.SPEC):
        return replies.hand_off(CANNOT)
    is_amended = _is_about(request, story.AMENDMENT)
    if len(request["messages"]) > 1:
        message = "Refuse text that has no words" if is_amended else "Add slugify"
        return replies.finish(message, reply=story.REPLY)(request)
    source = story.SLUG
    tests = story.TESTS
    if is_amended:
        source = source.replace('    return "-"', f'{story.REFUSAL}    return "-"')
        tests += story.EMPTY_TEST
    return (
        replies.write("textkit/slug.py", source)
        + replies.write("tests/test_slug.py", tests)
        + replies.write("CHANGES.md", CHANGES)
    )


def _examine(request: Json) -> Turn:
    if _is_about(request, story.AMENDMENT):
        return story.exam("test_blank")
    if _is_about(request, story.SPEC):
        return story.exam("test_punctuation", "test_spanish")
    return replies.examine({})(request)


def _triage(request: Json) -> Turn:
    is_new = not _is_about(request, story.AMENDMENT)
    if is_new and _is_about(request, story.SPEC) and _is_about(request, story.REVIEW):
        return replies.triage("fix", amendments=[{"text": story.AMENDMENT}])(request)
    return replies.triage("decline", CANNOT)(request)


def _approve(request: Json) -> Turn:
    return story.approve(request, SUMMARY)
