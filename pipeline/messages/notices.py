"""Comments that are posted once."""

import re
from collections.abc import Collection, Sequence

from guardrails.verdict import Finding
from pipeline.facts import Feedback, FeedbackStatus
from pipeline.run import Run, State
from pipeline.text.markdown import code, escape_markdown, fenced, inert_paragraphs

NOT_A_WRITER = (
    "Only people with write permission can ask me to build, so I have taken the label off again."
)
HOW_TO_ANSWER = (
    "Answer in the description or a comment, then comment `/frankie`. "
    "With `/frankie --force` I will choose the answers myself, and list them."
)
CANCEL_OR_INSTRUCTION = (
    "Is that a command to stop, or an instruction for the code? Comment `/frankie_cancel` to stop "
    "me, or `/frankie` if it is an instruction. I will push nothing until you say."
)
APPLIED = "I applied the suggestion as it stands."

_NAMED_COMMIT = re.compile(r"(?i)(\b(?:in|commit) `?)(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b")
_COMMANDS = {
    "/frankie [--force] [instruction]": (
        "start, restart or give an instruction; `--force` builds despite gaps in the spec"
    ),
    "/frankie_cancel": "stop",
    "/frankie pause": "hold, until `/frankie resume`",
    "/frankie status": "say what I am doing",
    "/frankie ask QUESTION": "answer a question about this pull request, and change nothing",
    "/frankie review": "review this pull request, with comments on its lines",
    "/frankie remember: RULE": "keep a rule for this repository, until `/frankie forget ID`",
    "/frankie allow ID...": "allow a change to tests that the guard refused",
    "/frankie budget DOLLARS": "raise this pull request's spending cap",
    "/frankie skill add NAME": "give the builder a skill; also `skill list` and `skill clear`",
}


def ended(run: Run) -> str:
    requester = f"@{run.orders.requester}"
    if run.state is State.READY:
        ready = f"{run.head.commit} is ready for its first human review."
        return f"{requester} {ready} The receipt is above."
    if run.state is State.SPEC_INCOMPLETE:
        opening = f"{requester} the spec leaves too much open to build it."
        return f"{opening}\n\n{gaps(run)}\n\n{HOW_TO_ANSWER}"
    return f"{requester} I need a person.\n\n{_reason(run)}"


def refused(run: Run, refusal: str) -> str:
    opening = f"@{run.orders.requester} " if run.orders.requester else ""
    return (
        f"{opening}GitHub will not let me work here, "
        "so my status comment may be out of date.\n\n"
        f"{fenced(refusal, 1000)}\n\n"
        "Ask whoever runs Frankie to try `frankie doctor`. "
        "Once that is fixed, I will go on by myself."
    )


def spec_edited(name: str) -> str:
    return f"I built the spec as it stood when I was asked, and {name} has been edited since."


def gaps(run: Run) -> str:
    questions = run.spec.review.gaps[:20] if run.spec.review else ()
    lines = [f"{n}. {escape_markdown(gap, 600)}" for n, gap in enumerate(questions, 1)]
    return "\n".join(lines)


def reply(item: Feedback, commit: str) -> str:
    openings = {
        FeedbackStatus.FIXED: f"Fixed in {commit}.",
        FeedbackStatus.DECLINED: "Not changed.",
        FeedbackStatus.ESCALATED: "This needs a person.",
    }
    # The worker wrote before the commit existed, so a commit that it gives for its fix is made up.
    said = _NAMED_COMMIT.sub(rf"\g<1>{commit[:7]}", item.reply) if commit else item.reply
    addressee = "" if item.thread or item.by_bot else f"@{item.author}"
    opening = f"{addressee} {openings.get(item.status or FeedbackStatus.ANSWERED, '')}".strip()
    return f"{opening}\n\n{inert_paragraphs(said)}".strip()


def status(run: Run) -> str:
    if run.state is State.IDLE:
        return "I have not been asked to build this. Comment `/frankie` to start."
    doing = f", at stage {run.lifecycle.stage}" if run.state is State.BUILDING else ""
    waiting = ""
    if run.lifecycle.paused:
        waiting = " Paused."
    elif run.backoff.awaiting:
        waiting = f" Waiting for {run.backoff.awaiting}."
    return f"**{run.state}**{doing}.{waiting}\n\n{_reason(run)}".strip()


def _reason(run: Run) -> str:
    handoff = run.lifecycle.handoff
    if not handoff:
        return ""
    return f"{inert_paragraphs(handoff.text, 1000)}\n\n{handoff.advice}"


def help_text(mistyped: bool) -> str:
    opening = "I did not understand that command. " if mistyped else ""
    return f"{opening}I know these:\n\n" + "\n".join(
        f"- `{command}`: {effect}" for command, effect in _COMMANDS.items()
    )


def budget(asked: float, cap: float) -> str:
    return f"This pull request's cap is now ${cap:g}" + (
        ", the operator's ceiling." if cap < asked else "."
    )


def unknown_findings(unknown: Collection[str], known: Sequence[Finding]) -> str:
    listed = (
        f"The open findings are {', '.join(found.id for found in known)}."
        if known
        else "No finding is open."
    )
    return f"I know no finding {', '.join(sorted(unknown))}, and have allowed nothing. {listed}"


def skills(names: Sequence[str]) -> str:
    return "Skills added here: " + (", ".join(map(code, names)) or "none") + "."
