"""Keep Frankie's section of the description current. A failure here never stops a run."""

import logging
import re

from pydantic import Field

from guardrails.integrity.paths import is_test_file
from guardrails.secrets import redact
from pipeline.actions import Describe, Described
from pipeline.engine.recipes import render
from pipeline.engine.tools import Arguments, Decision, verdict
from pipeline.errors import Blocked, RunCapReached
from pipeline.messages import description
from pipeline.stages.agent_runner import ask
from pipeline.stages.context import Context
from pipeline.text.documents import as_text
from pipeline.text.markdown import clip

log = logging.getLogger(__name__)

TEMPLATE_CHARACTERS = 8000
COMMITS_SEARCHED = 100

# The places in which GitHub looks for a template, in its order.
_TEMPLATES = [
    re.compile(rf"(?i){folder}pull_request_template(\.md|\.txt)?")
    for folder in (r"\.github/", "", "docs/")
]


class TemplatePart(Arguments):
    heading: str = Field(max_length=200, description="One of the template's, in its own words.")
    text: str = Field(max_length=2000)


class DescriptionDecision(Decision):
    """Give the template's headings in order, each with its text."""

    tool = "description_decide"
    parts: list[TemplatePart] = Field(max_length=15)


async def describe(action: Describe, context: Context) -> Described:
    receipt = context.run.head.receipt
    assert receipt
    pr = context.snapshot
    changed = await context.repo.changed_paths(await context.fork_point(), pr.head)
    section = description.plain(context.run, receipt, sorted(changed, key=is_test_file))
    section = await _in_template(context, section) or section
    try:
        await context.pr.describe(redact(section), await _title(context))
    except Blocked as error:
        log.warning("The description of %s was not updated: %s", context.claim.address, error)
    return Described(pr.head)


async def _in_template(context: Context, facts: str) -> str:
    """The section under the headings of the repository's template, or "" if that cannot be had."""
    template = await _template(context)
    if not template:
        return ""
    checks = context.run.verification.checks if context.run.verification else ()
    task = render("briefs/describe.md", template=template, facts=facts, checks=checks)
    tool = verdict(DescriptionDecision)
    try:
        decision = await ask(context, "describe", task, DescriptionDecision, tool, about=task)
    except (Blocked, RunCapReached) as error:
        log.warning("The template of %s was not followed: %s", context.claim.address, error)
        return ""
    parts = [(part.heading, part.text) for part in decision.parts if part.text.strip()]
    return description.from_template(parts) if parts else ""


async def _template(context: Context) -> str:
    files = await context.repo.files(context.snapshot.default_head)
    for pattern in _TEMPLATES:
        for path in filter(pattern.fullmatch, files):
            found = await context.repo.read(context.snapshot.default_head, [path])
            return clip(as_text(found[path]), TEMPLATE_CHARACTERS).strip()
    return ""


async def _title(context: Context) -> str:
    """For a pull request that Frankie opened: the subject of the commit after the empty one."""
    pr = context.snapshot
    if not pr.opened_by_frankie:
        return ""
    commits = await context.repo.log(pr.head, COMMITS_SEARCHED, since=pr.base)
    return commits[-2].message.partition("\n")[0][:256] if len(commits) > 1 else ""
