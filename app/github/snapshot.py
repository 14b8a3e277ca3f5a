"""Take one snapshot of a pull request."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from app.github import parse
from app.github.api import RepoApi, RequestRefused
from app.github.checks import checks
from app.github.documents import document, without_bots_edits
from app.github.linked_issues import linked_issues
from app.github.nodes import (
    DocumentNode,
    OwnIssueNode,
    PullRequestNode,
    RepositoryBasics,
    RepositoryNode,
    RepositoryWithIssue,
    actors_in,
)
from guardrails.budgets import Limits
from pipeline.errors import UserError
from pipeline.messages.issues import ISSUES_ARE_OFF
from pipeline.repo_settings import RepoSettings, read_repo_settings
from pipeline.snapshot import Comment, Document, Request, Snapshot, Thread

PERMISSION_SECONDS = 60
PERMISSIONS_AT_ONCE = 10
RULES_SECONDS = 120

_PROTECTING_RULES = {"pull_request", "update", "required_status_checks"}


@dataclass(frozen=True)
class _BranchRules:
    required: frozenset[str] = frozenset()
    protected: bool = False
    signed: bool = False


async def take_snapshot(
    api: RepoApi, repository: RepositoryNode, stored: Sequence[Request], limits: Limits
) -> Snapshot:
    pr = repository.pull_request
    head = pr.head_ref.target if pr.head_ref else None
    settings, bad_settings = _settings(repository)
    issues = await linked_issues(api, repository)
    spec_parts: dict[str, DocumentNode] = {"the pull request": pr, **issues.read}
    for node in spec_parts.values():
        await without_bots_edits(api, node, settings.bots)
    people, base_rules, head_rules = await asyncio.gather(
        _people(api, [*spec_parts.values()], stored), _base_rules(api, pr), _head_rules(api, pr)
    )

    # Anyone can write a comment, and a long table takes seconds to parse.
    comments, threads, commands = await asyncio.to_thread(_discussion, pr, people)
    documents = await asyncio.to_thread(_documents, spec_parts, people)
    found = [*parse.label_requests(pr, people), *commands]
    grant = await api.grant()
    reported = checks(head) if head else ()
    ignored = {check.name for check in reported if settings.ignores(check.name)}
    ignored -= base_rules.required

    return Snapshot(
        head=head.oid if head else pr.head_ref_oid,
        head_tree=head.tree.oid if head else "",
        branch=pr.head_ref_name,
        base=pr.base_ref.target.oid if pr.base_ref else pr.base_ref_oid,
        base_branch=pr.base_ref_name,
        default_head=repository.default_branch_ref.target.oid,
        open=pr.state == "OPEN",
        merged=pr.state == "MERGED",
        draft=pr.is_draft,
        declined=_declined(repository, head_rules, limits) or bad_settings,
        opened_by_frankie=people.actor(pr.author).is_frankie,
        takes_description=settings.description,
        is_fork=pr.is_cross_repository,
        too_large=repository.disk_usage // 1024 > limits.repo_megabytes,
        head_by_bot=head is not None and parse.by_bot(head),
        head_parent=parse.only_parent(head) if head else "",
        conflicting=parse.conflicting(pr),
        approved_at=parse.approved_at(pr, people),
        documents=documents,
        requests=_with_stored(found, stored, people),
        comments=tuple(comments),
        threads=threads,
        checks=tuple(check for check in reported if check.name not in ignored),
        ignored_checks=frozenset(ignored),
        required=base_rules.required,
        unread=parse.unread(pr, issues.elsewhere),
        unread_issues=tuple(issues.notes),
        bots=settings.bots,
        limits=settings.lower(limits),
        signed_commits=head_rules.signed or base_rules.signed,
        may_edit_workflows=grant.permissions.get("workflows") == "write",
        updated_at=pr.updated_at,
        mark=parse.mark(pr),
    )


async def take_issue_snapshot(
    api: RepoApi, repository: RepositoryWithIssue, stored: Sequence[Request], limits: Limits
) -> Snapshot:
    """An issue, as if it were a pull request that changes nothing on the default branch."""
    issue = repository.issue
    default = repository.default_branch_ref
    settings, bad_settings = _settings(repository)
    await without_bots_edits(api, issue, settings.bots)
    people = await _people(api, [issue], stored)
    comments, commands = await asyncio.to_thread(_issue_discussion, issue, people)
    documents = await asyncio.to_thread(_documents, {f"issue {issue.number}": issue}, people)
    found = [*parse.label_requests(issue, people), *commands]
    grant = await api.grant()
    is_off = "" if settings.issues else ISSUES_ARE_OFF
    return Snapshot(
        head=default.target.oid,
        head_tree=default.target.tree.oid,
        branch=default.name,
        base=default.target.oid,
        base_branch=default.name,
        default_head=default.target.oid,
        is_issue=True,
        open=issue.state == "OPEN",
        declined=bad_settings or is_off or _too_large(repository, limits),
        documents=documents,
        requests=_with_stored(found, stored, people),
        # What writers have said is in the document, as it is for a pull request's linked issue.
        comments=tuple(comment for comment in comments if comment.author.is_frankie),
        limits=settings.lower(limits),
        may_edit_workflows=grant.permissions.get("workflows") == "write",
        updated_at=issue.updated_at,
        mark=parse.issue_mark(issue),
    )


def _with_stored(
    found: list[Request], stored: Sequence[Request], people: parse.People
) -> tuple[Request, ...]:
    """Add the stored commands, which stand as they came, whatever became of their comments."""
    requests = {request.id: request for request in found}
    for request in stored:
        can_write = request.actor.can_write or request.actor.login in people.writers
        actor = replace(request.actor, can_write=can_write)
        at = requests.get(request.id, request).at  # A webhook gives the time of the draft.
        requests[request.id] = replace(request, actor=actor, at=at)
    return tuple(requests.values())


def _discussion(
    pr: PullRequestNode, people: parse.People
) -> tuple[list[Comment], tuple[Thread, ...], list[Request]]:
    """The conversation, the threads, and the commands in both."""
    comments = parse.conversation(pr, people)
    threads = tuple(parse.threads(pr, people))
    said = list(comments)
    for thread in threads:
        said += thread.comments
    return comments, threads, list(parse.comment_requests(said))


def _issue_discussion(
    issue: OwnIssueNode, people: parse.People
) -> tuple[list[Comment], list[Request]]:
    comments = [people.comment("comment", node) for node in issue.comments.items]
    return comments, list(parse.comment_requests(comments))


def _documents(parts: Mapping[str, DocumentNode], people: parse.People) -> tuple[Document, ...]:
    return tuple(document(name, node, people) for name, node in parts.items())


def _settings(repository: RepositoryBasics) -> tuple[RepoSettings, str]:
    """The repository's settings, or the defaults and what is wrong with its file."""
    text = repository.settings.text if repository.settings else None
    try:
        return read_repo_settings(text), ""
    except UserError as error:
        return RepoSettings(), str(error)


def _declined(repository: RepositoryNode, head_rules: _BranchRules, limits: Limits) -> str:
    """Why Frankie may not work on this pull request at all, or "" if it may."""
    pr = repository.pull_request
    too_large = _too_large(repository, limits)
    if too_large:
        return too_large
    if pr.is_cross_repository:
        return (
            "This pull request comes from a fork, and I push only to branches of this repository."
        )
    if pr.head_ref_name == repository.default_branch_ref.name:
        return "This pull request's head is the default branch, and I never push to that."
    if head_rules.protected:
        return "This pull request's head is a protected branch, and I never push to one."
    return ""


def _too_large(repository: RepositoryBasics, limits: Limits) -> str:
    megabytes = repository.disk_usage // 1024
    if megabytes <= limits.repo_megabytes:
        return ""
    return (
        f"This repository holds {megabytes:,} MB, "
        f"and the operator's limit is {limits.repo_megabytes:,} MB."
    )


async def _people(
    api: RepoApi, nodes: list[DocumentNode], stored: Sequence[Request]
) -> parse.People:
    logins = {actor.login for actor in actors_in(nodes) if not actor.is_bot}
    for request in stored:  # One that a writer made keeps its right, and is not checked again.
        if not request.actor.is_bot and not request.actor.can_write:
            logins.add(request.actor.login)
    writers = set()
    room = asyncio.Semaphore(PERMISSIONS_AT_ONCE)

    async def check(login: str) -> None:
        async with room:
            if await can_write(api, login):
                writers.add(login)

    await asyncio.gather(*map(check, sorted(logins)))
    return parse.People(await api.github.slug(), writers)


async def can_write(api: RepoApi, login: str) -> bool:
    key = ("permission", api.repo_id, login)
    return await api.github.remember(key, PERMISSION_SECONDS, lambda: _fetch_can_write(api, login))


async def _fetch_can_write(api: RepoApi, login: str) -> bool:
    try:
        answer = await api.get("collaborators/{login}/permission", login=login)
    except RequestRefused as error:
        if error.status == 404:
            return False
        raise
    return answer["permission"] in ("admin", "write")


async def _head_rules(api: RepoApi, pr: PullRequestNode) -> _BranchRules:
    if pr.state != "OPEN" or not pr.head_ref:
        return _BranchRules()
    return await _rules(api, pr.head_ref_name)


async def _base_rules(api: RepoApi, pr: PullRequestNode) -> _BranchRules:
    rules = await _rules(api, pr.base_ref_name)
    # REST shows classic protection in full only to admins.
    classic = pr.base_ref.ref_update_rule if pr.base_ref else None
    if not classic:
        return rules
    required = rules.required.union(filter(None, classic.required_status_check_contexts))
    return replace(rules, required=required, signed=rules.signed or classic.requires_signatures)


async def _rules(api: RepoApi, branch: str) -> _BranchRules:
    key = ("rules", api.repo_id, branch)
    return await api.github.remember(key, RULES_SECONDS, lambda: _fetch_rules(api, branch))


async def _fetch_rules(api: RepoApi, branch: str) -> _BranchRules:
    rules, about = await asyncio.gather(
        _or_empty(api.get_all("rules/branches/{branch}?per_page=100", branch=branch)),
        _or_empty(api.get("branches/{branch}", branch=branch)),
    )
    classic = about.get("protection") or {}
    classic_checks = classic.get("required_status_checks") or {}
    required = set(classic_checks.get("contexts") or ())
    for rule in rules:
        if rule["type"] == "required_status_checks":
            listed = rule["parameters"]["required_status_checks"]
            required.update(check["context"] for check in listed)
    kinds = {rule["type"] for rule in rules}
    protected = bool(classic.get("enabled") or kinds & _PROTECTING_RULES)
    return _BranchRules(frozenset(required), protected, "required_signatures" in kinds)


async def _or_empty(call: Awaitable[Any]) -> Any:
    """The answer, or nothing for a deleted branch and for a plan that has no rulesets."""
    try:
        return await call
    except RequestRefused as error:
        if error.status == 404 or "Upgrade to GitHub" in str(error):
            return {}
        raise
