"""The one comment that always shows where a run stands."""

from collections.abc import Iterable, Iterator

from guardrails.secrets import redact
from pipeline.messages import issues, notices, receipt
from pipeline.run import Run, Stage, State
from pipeline.snapshot import Snapshot
from pipeline.text.markdown import escape_markdown, fenced, inert_paragraphs

LIMIT = 60_000  # GitHub takes 65,536 characters.
PATCH_LIMIT = 25_000


def sticky(run: Run, spent: float, pr: Snapshot, patch: bytes = b"", page: str = "") -> str | None:
    """The comment's body.

    `patch` is that of the change which a run that needs a person has not pushed, and `page` the
    address of the run on the dashboard.
    """
    if run.opened:
        return issues.sticky(run.opened.number)
    if run.state is State.IDLE:
        return None
    heading = f"### Frankie: {run.state}"
    if run.lifecycle.paused:
        heading += " (paused)"
    body = _within_limit([*sections(run, pr.takes_comments), *_unpushed_change(run, patch)])
    return "\n\n".join([heading, _stages(run), *body, _footer(run, spent, pr, page)])


def sections(run: Run, advise: bool = True) -> Iterator[str]:
    """The comment's paragraphs, some of them empty.

    The advice is about what to comment, so it is of no use where nobody can.
    """
    yield from _why_it_waits(run, advise)
    if run.state is State.READY and run.head.receipt:
        yield from receipt.sections(run, run.head.receipt)
    else:
        criteria = map(receipt.criterion, run.spec.criteria)
        yield receipt.listed("Acceptance criteria", criteria, numbered=True)
    if run.spec.review:
        yield receipt.listed("Assumed", map(escape_markdown, run.spec.review.assumptions))
    lessons = [f"{escape_markdown(lesson.rule)} ({lesson.id})" for lesson in run.lessons]
    yield receipt.listed("Lessons that the builder and the reviewer were given", lessons)
    if run.working:
        yield receipt.listed("Plan", map(escape_markdown, run.work.plan))
        yield receipt.listed("Refused by the test-integrity guard, and not pushed", _refusals(run))
    if run.work.notes:
        notes = inert_paragraphs(run.work.notes[-1])
        yield f"<details><summary>Notes from the last round</summary>\n\n{notes}\n\n</details>"
    if run.spec.frozen:
        yield receipt.listed("Could not be read", map(escape_markdown, run.spec.frozen.unread))
        stale = map(escape_markdown, run.spec.frozen.notes)
        yield receipt.listed("Out of date in this repository's instructions", stale)


def _why_it_waits(run: Run, advise: bool) -> Iterator[str]:
    if run.backoff.awaiting:
        yield f"**Waiting for** {run.backoff.awaiting}."
    if run.state is State.CANCELLED and not run.lifecycle.closed and advise:
        yield "Stopped. Comment `/frankie` to start again."
    if run.state is State.SPEC_INCOMPLETE:
        yield f"**Open questions**\n\n{notices.gaps(run)}"
        if advise:
            yield notices.HOW_TO_ANSWER
    handoff = run.lifecycle.handoff
    if handoff:
        yield inert_paragraphs(handoff.text)
        if advise:
            yield f"**What to do:** {handoff.advice}"
        if handoff.detail:
            yield fenced(handoff.detail, 20_000)


def _unpushed_change(run: Run, patch: bytes) -> Iterator[str]:
    """Offer the patch: in the comment, if it holds no secret and gets through unaltered."""
    candidate = run.work.candidate
    if not candidate or not patch:
        return
    start = candidate.parent
    if candidate.merging:
        start += f" with {candidate.merging} merged in"
    yield f"My unpushed change is kept, as a patch on {start}: see `frankie show RUN --patch`."
    text = patch.decode(errors="replace")
    block = fenced(redact(text), PATCH_LIMIT)
    if f"\n{text}`" in block and text.encode() == patch:
        yield f"<details><summary>The patch, for git apply</summary>\n\n{block}\n\n</details>"


def _refusals(run: Run) -> Iterator[str]:
    for finding in run.work.findings:
        if finding.id not in run.orders.allowed:
            yield f"{escape_markdown(finding.reason)} ({finding.id})"


def _stages(run: Run) -> str:
    """The seven stages on one line, with those that are done ticked."""
    stages = list(Stage)
    if run.state is State.READY:
        return " · ".join(f"✅ {stage}" for stage in stages)
    current = stages.index(run.lifecycle.stage)
    done = [f"✅ {stage}" for stage in stages[:current]]
    sign = "⏳" if run.working else "⏹️"
    if run.lifecycle.stage is Stage.SELF_VERIFY:  # The review does not wait for CI.
        done[stages.index(Stage.WATCH)] = f"{sign} {Stage.WATCH}"
    return " · ".join([*done, f"{sign} **{stages[current]}**", *stages[current + 1 :]])


def _footer(run: Run, spent: float, pr: Snapshot, page: str) -> str:
    number = run.work.round
    if run.working and run.lifecycle.stage is Stage.IMPLEMENT:
        number += 1
    parts = [f"Round {number}"] if number else []
    parts.append(f"${spent:.2f} of ${run.cap(pr.limits):g}")
    if pr.takes_comments:
        parts.append("`/frankie help`")
    if page and pr.takes_comments:
        parts.append(f"[Diff and transcripts]({page})")
    return f"<sub>{' · '.join(parts)}</sub>"


def _within_limit(sections: Iterable[str]) -> Iterator[str]:
    room = LIMIT
    for section in filter(None, sections):
        if len(section) > room:
            yield "*A section was cut here to fit GitHub's size limit.*"
        else:
            room -= len(section)
            yield section
