"""REST and webhook bodies. They hold part of GitHub's fields, and no field of their own."""

import zlib
from typing import TYPE_CHECKING, Any

from evals.simulator.github.records import CheckRun, SubmittedReview, Text, is_bot, stamp
from evals.simulator.github.site import GitHubSite

if TYPE_CHECKING:
    from evals.simulator.github.conversation import Conversation
    from evals.simulator.github.pull import Pull
    from evals.simulator.github.repo import Repo

Payload = dict[str, Any]


def api_url(repo: "Repo", path: str) -> str:
    return f"{repo.github.url}/repos/{repo.name}/{path}"


def user(login: str) -> Payload:
    return {
        "login": login,
        "id": zlib.crc32(login.encode()),
        "type": "Bot" if is_bot(login) else "User",
    }


def installation(github: GitHubSite) -> Payload:
    suspended_at = stamp(github.clock.now()) if github.suspended else None
    return {
        "id": github.installation,
        "suspended_at": suspended_at,
        "permissions": github.permissions,
    }


def repository(repo: "Repo") -> Payload:
    return {
        "id": repo.id,
        "full_name": repo.name,
        "private": repo.private,
        "archived": repo.archived,
        "default_branch": "main",
    }


def issue(item: "Conversation") -> Payload:
    """To the routes and events for issues, a pull request is an issue too."""
    about: Payload = {
        "number": item.number,
        "node_id": item.id,
        "updated_at": stamp(item.updated_at),
        "labels": [{"name": name} for name in sorted(item.labels)],
        "state": "open" if item.state == "OPEN" else "closed",
    }
    if item.number in item.repo.pulls:
        about["pull_request"] = {"url": api_url(item.repo, f"pulls/{item.number}")}
    return about


def pull_request(pull: "Pull") -> Payload:
    return {
        "number": pull.number,
        "node_id": pull.id,
        "updated_at": stamp(pull.updated_at),
        "labels": [{"name": name} for name in sorted(pull.labels)],
        "state": "open" if pull.state == "OPEN" else "closed",
        "title": pull.text.title,
        "body": pull.text.body or None,
        "user": user(pull.text.author),
        "head": {"ref": pull.branch, "sha": pull.head},
        "base": {"ref": pull.base_branch, "sha": pull.base, "repo": repository(pull.repo)},
    }


def inline(text: Text) -> Payload:
    times = {"created_at": stamp(text.at), "updated_at": stamp(text.edited_at or text.at)}
    return {"id": text.id, "body": text.body, "user": user(text.author), **times}


def comment(pull: "Conversation", text: Text) -> Payload:
    github = pull.repo.github
    app = None
    if text.author == github.bot:
        app = {"id": github.app_id, "slug": github.slug}
    return inline(text) | {
        "html_url": f"{github.url}/{pull.repo.name}/pull/{pull.number}#issuecomment-{text.id}",
        "issue_url": api_url(pull.repo, f"issues/{pull.number}"),
        "performed_via_github_app": app,
    }


def review(item: SubmittedReview) -> Payload:
    text = item.text
    return {
        "id": text.id,
        "body": text.body or None,
        "user": user(text.author),
        "state": item.state.lower(),
    }


def check_run(check: CheckRun) -> Payload:
    status = "completed" if check.conclusion else "queued"
    return {
        "id": check.id,
        "name": check.name,
        "head_sha": check.commit,
        "status": status,
        "conclusion": check.conclusion,
    }
