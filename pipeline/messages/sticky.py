"""The one comment that always shows where a run stands."""

from collections.abc import Iterable, Iterator

from pipeline.messages import notices, receipt
from pipeline.run import Run, Stage, State
from pipeline.snapshot import Snapshot
from pipeline.text.markdown import escape_markdown, fenced, inert_paragraphs

LIMIT = 60_000  # GitHub takes 65,536 characters.


def sticky(run: Run, spent: float, pr: Snapshot) -> str | None:
    if run.state is State.IDLE:
        return None
    heading = f"### Frankie: {run.state}" + (" (paused)" if run.lifecycle.paused else "")
    number = run.work.round + (run.working and run.lifecycle.stage is Stage.IMPLEMENT)
    round = f"Round {number} · " if number else ""
    footer = f"<sub>{round}${spent:.2f} of ${run.cap(pr.limits):g}{' · `/frankie help`' * pr.takes_comments}</sub>"
    return "\n\n".join(
        [heading, _stages(run), *_within_limit(sections(run, pr.takes_comments)), footer]
    )


def _stages(run: Run) -> str:
    stages = list(Stage)
    current = len(stages) if run.state is State.READY else stages.index(run.lifecycle.stage)
    sign = "⏳" if run.working else "⏹️"
    return " · ".join(
        f"✅ {stage}" if index < current else f"{sign} **{stage}**" if index == current else stage
        for index, stage in enumerate(stages)
    )


def sections(run: Run, advise: bool = True) -> Iterator[str]:
    """The advice is about what to comment, so it is of no use where nobody can."""
    if run.backoff.awaiting:
        yield f"**Waiting for** {run.backoff.awaiting}."
    if run.state is State.CANCELLED and not run.lifecycle.closed and advise:
        yield "Stopped. Comment `/frankie` to start again."
    if run.state is State.SPEC_INCOMPLETE:
        yield f"**Open questions**\n\n{notices.gaps(run)}"
        yield notices.HOW_TO_ANSWER * advise
    if stop := run.lifecycle.handoff:
        yield inert_paragraphs(stop.text)
        yield f"**What to do:** {stop.advice}" * advise
        yield fenced(stop.detail, 20_000) if stop.detail else ""
    if run.state is State.READY and run.head.receipt:
        yield from receipt.sections(run, run.head.receipt)
    elif run.spec.review and run.spec.review.criteria:
        yield receipt.listed(
            "Acceptance criteria", map(receipt.criterion, run.spec.review.criteria), numbered=True
        )
    if run.spec.review:
        yield receipt.listed("Assumed", map(escape_markdown, run.spec.review.assumptions))
    if run.working:
        yield receipt.listed("Plan", map(escape_markdown, run.work.plan))
        refused = (
            f"{escape_markdown(found.reason)} ({found.id})"
            for found in run.work.findings
            if found.id not in run.orders.allowed
        )
        yield receipt.listed("Refused by the test-integrity guard, and not pushed", refused)
    if run.work.notes:
        notes = inert_paragraphs(run.work.notes[-1])
        yield f"<details><summary>Notes from the last round</summary>\n\n{notes}\n\n</details>"
    if run.spec.frozen:
        yield receipt.listed(
            "Out of date in this repository's instructions",
            map(escape_markdown, run.spec.frozen.notes),
        )


def _within_limit(sections: Iterable[str]) -> Iterator[str]:
    room = LIMIT
    for section in filter(None, sections):
        if len(section) > room:
            yield "*A section was cut here to fit GitHub's size limit.*"
        else:
            room -= len(section)
            yield section
