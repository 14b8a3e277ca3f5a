"""Make every read that a run would make on one pull request, and say what Frankie understood."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from app.github import queries
from app.github.api import GitHub, RepoApi
from app.github.auth import connected
from app.github.host import GitHubHost
from app.github.lookup import locate
from app.github.pull_request import GitHubPullRequest
from app.settings import Settings
from guardrails.trust import may_review
from handlers.doctor.diagnostics import Diagnostic, Diagnostics, attempted
from handlers.doctor.recording import recording
from pipeline.errors import UserError
from pipeline.profile.detect import profile
from pipeline.run import LABELS
from pipeline.snapshot import CiResult, Snapshot
from pipeline.text.markdown import clip

LOGS_TRIED = 3
SPEC_CHARACTERS_SHOWN = 600

_ADDRESS = re.compile(r"(?P<repo>[\w.-]+/[\w.-]+)(?:/pull/|#)(?P<number>\d{1,9})(?:[/?#].*)?")
_SEND_IT = "If this looks like Frankie's fault, run it again with --record FILE, and report it."


class PullRequestName(NamedTuple):
    repo: str
    number: int


def name_in(url: str, settings: Settings) -> PullRequestName:
    site = settings.github_url
    found = _ADDRESS.fullmatch(url.strip().removeprefix(f"{site}/"))
    if not found:
        raise UserError(f"Give --pr as {site}/OWNER/NAME/pull/NUMBER, or as OWNER/NAME#NUMBER.")
    return PullRequestName(found["repo"], int(found["number"]))


async def examine_pull_request(
    settings: Settings, name: PullRequestName, cassette: Path | None = None, with_git: bool = True
) -> Diagnostics:
    """Nothing is written to GitHub. A cassette holds the API's answers, and none of git's."""
    with (
        tempfile.TemporaryDirectory() as clones,
        recording(cassette) if cassette else nullcontext(),
    ):
        async with connected(settings) as github:
            address = await locate(github, *name)
            pr = GitHubHost(github, Path(clones), settings.limits).pull_request(address)
            snapshot = await pr.look(())
            for finding in _understood(snapshot):
                yield finding
            api = RepoApi(github, address.installation, address.key.repo_id, address.repo)
            trials = {"base": _base(pr, snapshot), "logs": _logs(pr, snapshot)}
            trials["sweep"] = _sweep(github, api, name.number)
            if with_git and not snapshot.too_large:
                trials["git"] = _git(pr, snapshot)
            for check, trial in trials.items():
                async for finding in attempted(check, trial, _SEND_IT):
                    yield finding


def _understood(pr: Snapshot) -> Iterator[Diagnostic]:
    yield Diagnostic("pull request", "ok", _summary(pr))
    if pr.declined:
        yield Diagnostic("pull request", "failed", f"A run would stop at once. {pr.declined}")
    if pr.unread:
        detail = (
            f"GitHub did not show {', or '.join(sorted(pr.unread))}. A run would stop for that."
        )
        yield Diagnostic("pull request", "failed", detail, _SEND_IT)
    for document in pr.documents:
        text = clip(document.text, SPEC_CHARACTERS_SHOWN)
        detail = f"From {document.name}, {len(document.text):,} characters:\n{text}"
        yield Diagnostic("spec", "ok", detail)
    yield Diagnostic("checks", "ok", "\n".join(_checks(pr)) or "None has reported on this commit.")
    yield Diagnostic("feedback", "ok", "\n".join(_feedback(pr)))
    yield Diagnostic("rules", "ok", "\n".join(_rules(pr)))


def _summary(pr: Snapshot) -> str:
    facts = ["open" if pr.open else "closed"]
    if pr.draft:
        facts.append("a draft")
    if pr.approved_at:
        facts.append("approved or queued")
    if pr.conflicting:
        facts.append("in conflict with its base")
    return f"{pr.branch} at {pr.head[:7]}, into {pr.base_branch}: {', '.join(facts)}."


def _checks(pr: Snapshot) -> Iterator[str]:
    for check in pr.checks:
        role = " (required)" if check.name in pr.required else ""
        yield f"{check.name}{role}: {check.phase or check.result}"
    for name in sorted(pr.required - {check.name for check in pr.checks}):
        yield f"{name} (required): not reported"


def _feedback(pr: Snapshot) -> Iterator[str]:
    comments = list(pr.comments)
    for thread in pr.threads:
        comments += thread.comments
    authors = {comment.author for comment in comments if not comment.author.is_frankie}
    heard = {author.login for author in authors if may_review(author, pr.bots)}
    unheard = {author.login for author in authors} - heard
    yield f"Comments and reviews: {len(pr.comments)}. Commands: {len(pr.requests)}."
    for thread in pr.threads:
        state = "resolved" if thread.resolved else "open"
        place = f"{thread.path}:{thread.line}" if thread.line else thread.path
        yield f"Thread on {place}, by {thread.comments[0].author.login}: {state}"
    if heard:
        yield f"Heard: {', '.join(sorted(heard))}"
    if unheard:
        yield f"Not heard, as neither writers nor listed bots: {', '.join(sorted(unheard))}"


def _rules(pr: Snapshot) -> Iterator[str]:
    yield f"Required checks: {', '.join(sorted(pr.required)) or 'none'}"
    yield f"Listed bots: {', '.join(pr.bots) or 'none'}"
    yield "Commits must be signed." if pr.signed_commits else "Commits need no signature."
    yield f"The App {'may' if pr.may_edit_workflows else 'may not'} edit workflows."


async def _base(pr: GitHubPullRequest, snapshot: Snapshot) -> Diagnostics:
    checks = await pr.base_checks(snapshot)
    red = ", ".join(check.name for check in checks if check.red) or "none"
    yield Diagnostic("base", "ok", f"Checks on {snapshot.base_branch}: {len(checks)}. Red: {red}.")


async def _logs(pr: GitHubPullRequest, snapshot: Snapshot) -> Diagnostics:
    """Fetch the logs of a few failed checks, or else that of a job that passed."""
    failed = [check for check in snapshot.checks if check.result is CiResult.FAILED]
    passed = [check for check in snapshot.checks if check.job and check.result is CiResult.PASSED]
    for check in failed[:LOGS_TRIED] or passed[:1]:
        await pr.log(check)
        yield Diagnostic("logs", "ok", f"That of {check.name} can be read.")


async def _sweep(github: GitHub, api: RepoApi, number: int) -> Diagnostics:
    """The reads by which Frankie finds news without webhooks, and the one before a push."""
    labelled = (await queries.survey(api, LABELS)).pull_requests
    about = await api.get(f"pulls/{number}")
    activity = await queries.recent_activity(api, [about["node_id"]])
    await queries.shown(api, number)
    login = f"{await github.slug()}[bot]"
    await api.call(lambda client, _: client.getitem("users/{login}", {"login": login}))
    if labelled.lost or not activity:
        yield Diagnostic("sweep", "failed", "GitHub left out a pull request.", _SEND_IT)
    else:
        detail = f"Open pull requests with one of Frankie's labels: {len(labelled.items)}."
        yield Diagnostic("sweep", "ok", detail)


async def _git(pr: GitHubPullRequest, snapshot: Snapshot) -> Diagnostics:
    await pr.fetch(snapshot)
    fork_point = await pr.repository.merge_base(snapshot.base, snapshot.head)
    changed = await pr.repository.changed_paths(fork_point, snapshot.head)
    found = profile(await pr.repository.files(snapshot.default_head))
    tests = "; ".join(step.command for step in found.test) or "none found"
    yield Diagnostic("git", "ok", f"Fetched. Files changed: {len(changed)}. Tests: {tests}")
