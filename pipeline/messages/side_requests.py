"""Replies to questions, to requests for a review, and about lessons."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.facts import Lesson
from pipeline.run.outbox import LineComment
from pipeline.run.side_requests import SideRequest
from pipeline.text.markdown import code, escape_markdown, fenced, inert_paragraphs


def answer(request: SideRequest, text: str) -> str:
    return f"{_addressee(request)}\n\n{inert_paragraphs(text)}".strip()


def review(request: SideRequest, summary: str, findings: Sequence[LineComment]) -> str:
    """The body of a review, with the findings that have no line in the diff."""
    opening = f"@{request.author} this is a model's review. It neither approves nor blocks."
    parts = [opening, inert_paragraphs(summary)]
    parts += [with_place(line_comment(finding)) for finding in findings]
    return "\n\n".join(parts)


def line_comment(finding: LineComment) -> LineComment:
    return replace(finding, body=inert_paragraphs(finding.body))


def with_place(comment: LineComment) -> str:
    """A comment on a line, for where it cannot stand beside that line."""
    return f"{code(f'{comment.path}:{comment.line}')}\n\n{comment.body}"


def failed(request: SideRequest, reason: str) -> str:
    opening = f"{_addressee(request)} I could not do that.".strip()
    return f"{opening}\n\n{fenced(reason, 1000)}"


def remembered(lesson: Lesson) -> str:
    return (
        f"I will remember this in this repository: {escape_markdown(lesson.rule)}\n\n"
        f"To undo that, comment `/frankie forget {lesson.id}`."
    )


def forgotten(id: str) -> str:
    return f"This repository now has no lesson {code(id)}."


def rule_too_long(limit: int) -> str:
    return f"A lesson can have {limit} characters at most, so I have not kept that one."


def too_many_lessons(limit: int) -> str:
    return (
        f"This repository has {limit} lessons, which is the limit, so I have not kept that one. "
        "Move some to `AGENTS.md` with `frankie lessons --markdown`, and forget them."
    )


def _addressee(request: SideRequest) -> str:
    """In a thread, the author is notified anyway."""
    return "" if request.thread else f"@{request.author}"
