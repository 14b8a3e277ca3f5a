"""Take one snapshot of a pull request."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from app.github import parse
from app.github.api import Refused, RepoApi
from guardrails.budgets import Limits
from pipeline.errors import UserError
from pipeline.repo_settings import RepoSettings, read_repo_settings
from pipeline.snapshot import Request, Snapshot

PERMISSION_SECONDS = 60
RULES_SECONDS = 120


@dataclass(frozen=True)
class _BranchRules:
    required: frozenset[str] = frozenset()
    protected: bool = False
    signed: bool = False


async def take_snapshot(
    api: RepoApi, repository: Any, stored: Sequence[Request], limits: Limits
) -> Snapshot:
    pr = repository["pullRequest"]
    own_branch = pr["state"] == "OPEN" and pr["headRef"] and not pr["isCrossRepository"]
    senders = {
        request.actor.login
        for request in stored
        if not (request.actor.is_bot or request.actor.can_write)
    }
    people, base_rules, head_rules = await asyncio.gather(
        _people(api, {*parse.logins(pr), *senders}),
        _rules(api, pr["baseRefName"]),
        _rules(api, pr["headRefName"] if own_branch else None),
    )
    settings, bad_settings = _settings(repository)
    head = pr["headRef"]["target"] if pr["headRef"] else None
    comments, threads = parse.conversation(pr, people), tuple(parse.threads(pr, people))
    said = [*comments, *(comment for thread in threads for comment in thread.comments)]
    found = [*parse.label_requests(pr, people), *parse.comment_requests(said)]
    commit = head["oid"] if head else pr["headRefOid"]
    classic = (pr["baseRef"] or {}).get(
        "refUpdateRule"
    ) or {}  # REST shows classic protection in full only to admins.
    return Snapshot(
        head=commit,
        head_tree=head["tree"]["oid"] if head else "",
        branch=pr["headRefName"],
        base=pr["baseRef"]["target"]["oid"] if pr["baseRef"] else pr["baseRefOid"],
        base_branch=pr["baseRefName"],
        default_head=repository["defaultBranchRef"]["target"]["oid"],
        open=pr["state"] == "OPEN",
        merged=pr["state"] == "MERGED",
        draft=pr["isDraft"],
        declined=_declined(repository, head_rules, limits) or bad_settings,
        head_by_bot=bool(head and parse.by_bot(head)),
        conflicting={"MERGEABLE": False, "CONFLICTING": True}.get(pr["mergeable"])
        if commit == pr["headRefOid"]
        else None,
        approved_at=parse.approved_at(pr, people),
        documents=tuple(parse.documents(repository, people)),
        requests=_joined(found, stored, people),
        comments=tuple(comments),
        threads=threads,
        checks=parse.checks(head) if head else (),
        required=base_rules.required.union(
            filter(None, classic.get("requiredStatusCheckContexts") or ())
        ),
        bots=settings.bots,
        limits=settings.lower(limits),
        signed_commits=head_rules.signed
        or base_rules.signed
        or bool(classic.get("requiresSignatures")),
        may_edit_workflows=(await api.grant()).permissions.get("workflows") == "write",
        updated_at=parse.moment(pr["updatedAt"]),
        mark=parse.mark(pr),
    )


def _joined(
    found: list[Request], stored: Sequence[Request], people: parse.People
) -> tuple[Request, ...]:
    """A stored command stands as it came, whatever became of its comment. Its webhook gave the time of its draft."""
    requests = {request.id: request for request in found}
    for request in stored:
        actor = replace(
            request.actor,
            can_write=request.actor.can_write or request.actor.login in people.writers,
        )
        requests[request.id] = replace(
            request, actor=actor, at=requests.get(request.id, request).at
        )
    return tuple(requests.values())


def _settings(repository: Any) -> tuple[RepoSettings, str]:
    try:
        return read_repo_settings((repository["settings"] or {}).get("text")), ""
    except UserError as error:
        return RepoSettings(), str(error)


def _declined(repository: Any, head_rules: _BranchRules, limits: Limits) -> str:
    pr, size = repository["pullRequest"], (repository["diskUsage"] or 0) // 1024
    if size > limits.repo_megabytes:
        return f"This repository holds {size:,} MB, and the operator's limit is {limits.repo_megabytes:,} MB."
    if pr["isCrossRepository"]:
        return (
            "This pull request comes from a fork, and I push only to branches of this repository."
        )
    if pr["headRefName"] == repository["defaultBranchRef"]["name"]:
        return "This pull request's head is the default branch, and I never push to that."
    return (
        "This pull request's head is a protected branch, and I never push to one."
        if head_rules.protected
        else ""
    )


async def _people(api: RepoApi, logins: set[str]) -> parse.People:
    async def writer(login: str) -> str | None:
        key = ("permission", api.repo_id, login)
        return (
            login
            if await api.github.remember(key, PERMISSION_SECONDS, lambda: _can_write(api, login))
            else None
        )

    names = sorted(logins)
    batches = [
        await asyncio.gather(*map(writer, names[start : start + 10]))
        for start in range(0, len(names), 10)
    ]
    return parse.People(
        await api.github.slug(), {login for batch in batches for login in batch if login}
    )


async def _can_write(api: RepoApi, login: str) -> bool:
    try:
        return (await api.get("collaborators/{login}/permission", login=login))["permission"] in (
            "admin",
            "write",
        )
    except Refused as error:
        if error.status == 404:
            return False
        raise


async def _rules(api: RepoApi, branch: str | None) -> _BranchRules:
    async def fetch() -> _BranchRules:
        rules, about = await asyncio.gather(
            _if_there(api.get_all("rules/branches/{branch}?per_page=100", branch=branch)),
            _if_there(api.get("branches/{branch}", branch=branch)),
        )
        kinds = {rule["type"] for rule in rules or ()}
        lists = (
            rule["parameters"][rule["type"]]
            for rule in rules or ()
            if rule["type"] == "required_status_checks"
        )
        classic = (about or {}).get("protection") or {}
        required = [check["context"] for checks in lists for check in checks]
        required += (classic.get("required_status_checks") or {}).get("contexts") or []
        protected = bool(
            classic.get("enabled") or kinds & {"pull_request", "update", "required_status_checks"}
        )
        return _BranchRules(frozenset(required), protected, "required_signatures" in kinds)

    return (
        await api.github.remember(("rules", api.repo_id, branch), RULES_SECONDS, fetch)
        if branch
        else _BranchRules()
    )


async def _if_there(call: Awaitable[Any]) -> Any:
    """The branch may have been deleted, and a free plan has no rulesets for private repositories."""
    try:
        return await call
    except Refused as error:
        if error.status == 404 or "Upgrade to GitHub" in str(error):
            return None
        raise
