"""Scripted replies in the words of Frankie's own tools."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from evals.simulator.model.rules import Json
from evals.simulator.model.script import call, opening
from evals.simulator.model.server import Turn

# Each kind of worker is known by the tool with which it ends its work.
GATE = "spec_decide"
BUILDER = "task_complete"
CHECKS = "checks_decide"
FEEDBACK = "feedback_decide"
REVIEWER = "review_decide"
EXAMINER = "exam_submit"
DISPUTES = "dispute_decide"
TEST_EDITS = "edits_decide"
DESCRIBER = "description_decide"
COMMANDS = "commands_decide"
ANSWERER = "question_answer"
COMMENTER = "findings_post"

Reader = Callable[[Json], Turn]


def write(path: str, content: str) -> Turn:
    return call("file_write", path=path, content=content)


def edit(path: str, old: str, new: str) -> Turn:
    return call("file_edit", path=path, old=old, new=new)


def run(command: str, **more: Any) -> Turn:
    return call("exec_run", command=command, **more)


def hand_off(reason: str) -> Turn:
    return call("hand_off", reason=reason)


def finish(
    message: str = "Make the change",
    reply: str = "Done.",
    outcome: str = "fixed",
    summary: str = "",
) -> Reader:
    """Gives every piece of feedback the same reply."""

    def reader(request: Json) -> Turn:
        replies = [{"id": id, "outcome": outcome, "text": reply} for id in feedback_ids(request)]
        return call(
            BUILDER, summary=summary or f"{message}.", commit_message=message, replies=replies
        )

    return reader


def accept(*criteria: str, **more: Any) -> Turn:
    return call(GATE, criteria=list(criteria), **more)


def question(*gaps: str) -> Turn:
    return call(GATE, gaps=list(gaps))


def propose(*test: str, setup: tuple[str, ...] = ()) -> Turn:
    return call(
        COMMANDS, test=[{"command": one} for one in test], setup=[{"command": one} for one in setup]
    )


def blame(on: str, reason: str = "The log says so.") -> Reader:
    def reader(request: Json) -> Turn:
        numbers = re.findall(r'<check number="(\d+)"', opening(request))
        return call(
            CHECKS,
            checks=[{"number": int(number), "blame": on, "reason": reason} for number in numbers],
        )

    return reader


def triage(action: str, reply: str = "", **more: Any) -> Reader:
    return lambda request: call(
        FEEDBACK,
        items=[
            {"id": id, "action": action, "reply": reply, **more} for id in feedback_ids(request)
        ],
    )


def approve(request: Json) -> Turn:
    """Calls every criterion met. It cites the proven tests in order, and then its reading."""
    tests = proven_tests(request)
    numbers = enumerate(criterion_numbers(request))
    return call(REVIEWER, criteria=[met(number, tests[at : at + 1]) for at, number in numbers])


def proven_tests(request: Json) -> list[str]:
    """Those that the reviewer is told pass with the change, and fail without it."""
    _, heading, listed = opening(request).rpartition("fail without it:")
    return re.findall(r"(?m)^- (.+)$", listed) if heading else []


def met(number: int, tests: list[str]) -> Json:
    """The reviewer's judgement that a criterion is met, by these tests or else by its reading."""
    evidence = {"evidence": "test", "names": tests} if tests else {}
    return {"number": number, "met": True, "note": "The diff shows it.", **evidence}


def examine(files: Mapping[str, str], **more: Any) -> Reader:
    """Writes the test files and submits them, as the tests of every criterion."""

    def reader(request: Json) -> Turn:
        numbers = criterion_numbers(request) if files else []
        criteria = [{"number": number, "tests": list(files)} for number in numbers]
        turn = Turn([])
        for path, text in files.items():
            turn += write(path, text)
        return turn + call(EXAMINER, criteria=criteria, **more)

    return reader


def rule(test_stands: bool, reason: str = "The spec says so.") -> Reader:
    """Gives every dispute the same ruling."""

    def reader(request: Json) -> Turn:
        numbers = re.findall(r'<dispute number="(\d+)"', opening(request))
        ruling = {"test_stands": test_stands, "reason": reason}
        return call(DISPUTES, rulings=[{"number": int(number), **ruling} for number in numbers])

    return reader


def answer(text: str) -> Turn:
    return call(ANSWERER, answer=text)


def comment_on_lines(summary: str, *findings: tuple[str, int, str]) -> Turn:
    listed = [{"path": path, "line": line, "text": text} for path, line, text in findings]
    return call(COMMENTER, summary=summary, findings=listed)


def criterion_numbers(request: Json) -> list[int]:
    """The numbers of the criteria in a brief, whose texts may have numbered lines of their own."""
    listed = opening(request).partition("Acceptance criteria (drawn from")[2]
    listed = re.split(r"(?m)^(<diff>|Dependencies are installed)", listed)[0]
    numbers: list[int] = []
    for number in map(int, re.findall(r"(?m)^(\d+)\. ", listed)):
        if number == len(numbers) + 1:
            numbers.append(number)
    return numbers


def rule_on_edits(accepted: bool, reason: str = "It checks what the spec asks.") -> Reader:
    """Gives every edit of an existing test the same ruling."""

    def reader(request: Json) -> Turn:
        numbers = re.findall(r'<test_edit number="(\d+)"', opening(request))
        ruling = {"accepted": accepted, "reason": reason}
        return call(TEST_EDITS, rulings=[{"number": int(number), **ruling} for number in numbers])

    return reader


def feedback_ids(request: Json) -> list[str]:
    said = (
        b.get("text", "") for m in request["messages"] if m["role"] == "user" for b in m["content"]
    )
    return re.findall(r'<feedback id="([^"]+)">', "\n".join(said))


# A passive reply for every kind of worker but the builder and the two triages.
USUAL: dict[str, Turn | Reader] = {
    GATE: accept("The change does what the spec asks."),
    EXAMINER: examine({}),
    DISPUTES: rule(test_stands=True),
    TEST_EDITS: rule_on_edits(accepted=True),
    REVIEWER: approve,
    ANSWERER: answer("I cannot tell."),
    COMMENTER: comment_on_lines("I found nothing."),
    COMMANDS: propose(),
    DESCRIBER: call(DESCRIBER, parts=[]),
}
