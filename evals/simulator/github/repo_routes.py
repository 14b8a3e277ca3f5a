"""The REST routes under a repository. There is none that merges."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from aiohttp import web

from evals.simulator.github import access, payloads
from evals.simulator.github.conversation import Conversation
from evals.simulator.github.pull import Pull
from evals.simulator.github.records import CheckRun, ReviewThread, Text, is_bot
from evals.simulator.github.repo import Repo
from evals.simulator.github.routing import one, page
from evals.simulator.github.state import HUB
from evals.simulator.github.uploads import body_html

RepoHandler = Callable[[web.Request, Repo], Awaitable[web.Response]]

COMMENT_LIMIT = 65_536

routes = web.RouteTableDef()


def route(
    method: str, path: str, need: str, table: web.RouteTableDef = routes
) -> Callable[[RepoHandler], None]:
    """Register a handler for tokens that have the permission `need`."""

    def register(handler: RepoHandler) -> None:
        @table.route(method, "/repos/{owner}/{repo}/" + path)
        async def guarded(request: web.Request) -> web.Response:
            github = request.app[HUB]
            repo = access.repo_for(github, request, need)
            asked = f"{request.match_info['owner']}/{request.match_info['repo']}"
            if asked != repo.name:
                moved = web.HTTPMovedPermanently if method == "GET" else web.HTTPTemporaryRedirect
                raise moved(str(request.rel_url).replace(asked, repo.name))
            if method == "POST" and github.limits_writes:
                access.count_write(github)
            return await handler(request, repo)

    return register


def _pull(request: web.Request, repo: Repo) -> Pull:
    number = int(request.match_info["pull_number"])
    return one(pull for pull in repo.pulls.values() if pull.number == number)


def _conversations(repo: Repo) -> list[Conversation]:
    return [*repo.pulls.values(), *repo.issue_pages.values()]


def _conversation(request: web.Request, repo: Repo) -> Conversation:
    number = int(request.match_info["issue_number"])
    return _permitted(request, one(item for item in _conversations(repo) if item.number == number))


def _permitted(request: web.Request, item: Conversation, level: str = "write") -> Conversation:
    """The same routes serve issues and pull requests, and each needs its own permission."""
    access.repo_for(request.app[HUB], request, f"{item.PERMISSION}={level}")
    return item


def _comment(request: web.Request, repo: Repo, level: str = "write") -> tuple[Conversation, Text]:
    for item in _conversations(repo):
        for comment in item.comments:
            if comment.id == int(request.match_info["comment_id"]):
                return _permitted(request, item, level), comment
    raise access.not_found()


def _inline_comment(request: web.Request, repo: Repo) -> tuple[ReviewThread, Text]:
    for pull in repo.pulls.values():
        for thread in pull.threads:
            for comment in thread.comments:
                if comment.id == int(request.match_info["comment_id"]):
                    return thread, comment
    raise access.not_found()


def _checks_with_id(repo: Repo, id: str) -> Iterator[CheckRun]:
    return (check for check in repo.ci.checks if check.id == int(id))


async def _body(request: web.Request) -> str:
    body = (await request.json())["body"]
    if not 0 < len(body) <= COMMENT_LIMIT:
        raise access.refusal(
            web.HTTPUnprocessableEntity, f"Body is blank, or longer than {COMMENT_LIMIT} characters"
        )
    return str(body)


def _created(body: Any) -> web.Response:
    return web.json_response(body, status=201)


@route("GET", "collaborators", "metadata=read")
async def _collaborators(request: web.Request, repo: Repo) -> web.Response:
    people = [payloads.user(login) | {"role_name": role} for login, role in repo.roles.items()]
    return page(request, people)


@route("GET", "collaborators/{username}/permission", "metadata=read")
async def _permission(request: web.Request, repo: Repo) -> web.Response:
    login = request.match_info["username"]
    if is_bot(login):
        raise access.not_found()
    role = repo.roles.get(login, "none")
    permission = {"triage": "read", "maintain": "write"}.get(role, role)
    return web.json_response(
        {"permission": permission, "role_name": role, "user": payloads.user(login)}
    )


@route("GET", "rules/branches/{branch}", "metadata=read")
async def _rules(request: web.Request, repo: Repo) -> web.Response:
    branch = request.match_info["branch"]
    rules: list[Any] = []
    if repo.required and branch == "main":
        parameters = {"required_status_checks": [{"context": name} for name in repo.required]}
        rules.append({"type": "required_status_checks", "parameters": parameters})
    if branch in repo.signed:
        rules.append({"type": "required_signatures"})
    return page(request, rules)


@route("GET", "branches/{branch}", "contents=read")
async def _branch(request: web.Request, repo: Repo) -> web.Response:
    name = request.match_info["branch"]
    if not repo.bare.tip(name):
        raise access.not_found()
    protection = {
        "enabled": name in repo.protected,
        "required_status_checks": {"contexts": repo.protected.get(name, [])},
    }
    return web.json_response(
        {"name": name, "protected": name in repo.protected, "protection": protection}
    )


@route("POST", "labels", "pull_requests=write")
async def _create_label(request: web.Request, repo: Repo) -> web.Response:
    label = await request.json()
    if (
        label["name"] in repo.labels
        or len(label["name"]) > 50
        or len(label.get("description", "")) > 100
    ):
        raise access.refusal(web.HTTPUnprocessableEntity, "Validation Failed")
    repo.labels.add(label["name"])
    return _created(label)


@route("POST", "issues/{issue_number}/labels", "metadata=read")
async def _add_labels(request: web.Request, repo: Repo) -> web.Response:
    pull = _conversation(request, repo)
    for name in (await request.json())["labels"]:
        pull.label(name, repo.github.bot)
    return web.json_response([{"name": name} for name in pull.labels])


@route("DELETE", "issues/{issue_number}/labels/{name}", "metadata=read")
async def _remove_label(request: web.Request, repo: Repo) -> web.Response:
    pull = _conversation(request, repo)
    pull.unlabel(one(pull.labels & {request.match_info["name"]}), repo.github.bot)
    return web.json_response([{"name": name} for name in pull.labels])


@route("GET", "pulls", "pull_requests=read")
async def _list_pulls(request: web.Request, repo: Repo) -> web.Response:
    pulls = list(repo.pulls.values())
    if "head" in request.query:
        owner = repo.name.partition("/")[0]
        pulls = [pull for pull in pulls if f"{owner}:{pull.branch}" == request.query["head"]]
    return _latest_first(request, pulls, payloads.pull_request)


@route("GET", "issues", "issues=read")
async def _list_issues(request: web.Request, repo: Repo) -> web.Response:
    return _latest_first(request, _conversations(repo), payloads.issue)


@route("GET", "issues/{issue_number}", "issues=read")
async def _read_issue(request: web.Request, repo: Repo) -> web.Response:
    number = int(request.match_info["issue_number"])
    found = one(item for item in _conversations(repo) if item.number == number)
    return web.json_response(payloads.issue(found) | body_html(request, found.text))


def _latest_first(
    request: web.Request, items: Sequence[Conversation], payload: Callable[[Any], Any]
) -> web.Response:
    order = [request.query[name] for name in ("state", "sort", "direction")]
    assert order == ["all", "updated", "desc"], "No other listing is simulated."
    return page(request, sorted(items, key=lambda item: -item.updated_at), payload=payload)


@route("POST", "pulls", "pull_requests=write")
async def _open_pull(request: web.Request, repo: Repo) -> web.Response:
    asked = await request.json()
    branch = asked["head"]
    if any(pull.branch == branch and pull.state == "OPEN" for pull in repo.pulls.values()):
        raise access.refusal(web.HTTPUnprocessableEntity, "A pull request already exists")
    if repo.bare.tip(branch) in (None, repo.bare.tip(asked["base"])):
        raise access.refusal(web.HTTPUnprocessableEntity, f"No commits between main and {branch}")
    text = repo.text(repo.github.bot, asked["body"], asked["title"])
    return _created(payloads.pull_request(repo.open_pr_from(branch, text, asked["draft"])))


@route("PATCH", "pulls/{pull_number}", "pull_requests=write")
async def _edit_pull(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    asked = await request.json()
    assert asked.keys() <= {"title", "body"}, "Frankie must never close or retarget one."
    if "body" in asked:
        pull.edit(pull.text, await _body(request), repo.github.bot)
    if "title" in asked:
        pull.retitle(asked["title"], repo.github.bot)
    return web.json_response(payloads.pull_request(pull))


@route("GET", "pulls/{pull_number}", "pull_requests=read")
async def _read_pull(request: web.Request, repo: Repo) -> web.Response:
    return web.json_response(payloads.pull_request(_pull(request, repo)))


@route("GET", "issues/comments/{comment_id}", "metadata=read")
async def _read_comment(request: web.Request, repo: Repo) -> web.Response:
    item, comment = _comment(request, repo, "read")
    return web.json_response(payloads.comment(item, comment) | body_html(request, comment))


@route("GET", "pulls/comments/{comment_id}", "pull_requests=read")
async def _read_inline(request: web.Request, repo: Repo) -> web.Response:
    _, comment = _inline_comment(request, repo)
    return web.json_response(payloads.inline(comment) | body_html(request, comment))


@route("GET", "pulls/{pull_number}/reviews/{review_id}", "pull_requests=read")
async def _read_review(request: web.Request, repo: Repo) -> web.Response:
    id = int(request.match_info["review_id"])
    review = one(review for review in _pull(request, repo).reviews if review.text.id == id)
    return web.json_response(payloads.review(review) | body_html(request, review.text))


@route("POST", "issues/{issue_number}/comments", "metadata=read")
async def _create_comment(request: web.Request, repo: Repo) -> web.Response:
    pull = _conversation(request, repo)
    if pull.locked:
        raise access.refusal(web.HTTPForbidden, "Unable to create comment because issue is locked.")
    return _created(payloads.comment(pull, pull.comment(await _body(request), repo.github.bot)))


@route("PATCH", "issues/comments/{comment_id}", "metadata=read")
async def _edit_comment(request: web.Request, repo: Repo) -> web.Response:
    pull, comment = _comment(request, repo)
    pull.edit(comment, await _body(request), repo.github.bot)
    return web.json_response(payloads.comment(pull, comment))


@route("DELETE", "issues/comments/{comment_id}", "metadata=read")
async def _delete_comment(request: web.Request, repo: Repo) -> web.Response:
    pull, comment = _comment(request, repo)
    pull.delete(comment, repo.github.bot)
    return web.Response(status=204)


@route("DELETE", "pulls/comments/{comment_id}", "pull_requests=write")
async def _delete_inline(request: web.Request, repo: Repo) -> web.Response:
    thread, comment = _inline_comment(request, repo)
    thread.comments.remove(comment)
    return web.Response(status=204)


@route("POST", "issues/comments/{comment_id}/reactions", "metadata=read")
async def _react_to_comment(request: web.Request, repo: Repo) -> web.Response:
    _, comment = _comment(request, repo)
    return await _react(request, comment)


@route("POST", "pulls/comments/{comment_id}/reactions", "pull_requests=write")
async def _react_to_inline(request: web.Request, repo: Repo) -> web.Response:
    _, comment = _inline_comment(request, repo)
    return await _react(request, comment)


async def _react(request: web.Request, comment: Text) -> web.Response:
    content = (await request.json())["content"]
    comment.reactions.add(content)
    return _created({"id": comment.id, "content": content})


@route("POST", "pulls/{pull_number}/comments/{comment_id}/replies", "pull_requests=write")
async def _reply(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    thread = one(
        thread
        for thread in pull.threads
        if thread.comments[0].id == int(request.match_info["comment_id"])
    )
    return _created(payloads.inline(pull.reply(thread, await _body(request), repo.github.bot)))


@route("POST", "pulls/{pull_number}/reviews", "pull_requests=write")
async def _review(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    review = await request.json()
    assert review["event"] == "COMMENT", "Frankie must never approve or block."
    if review["commit_id"] != pull.head:
        raise access.refusal(web.HTTPUnprocessableEntity, "Line could not be resolved")
    pull.review(await _body(request), by=repo.github.bot)
    for comment in review["comments"]:
        pull.comment_on(comment["path"], comment["line"], comment["body"], by=repo.github.bot)
    submitted = payloads.review(pull.reviews[-1])
    return web.json_response(submitted | {"state": "COMMENTED"})


@route("GET", "activity", "contents=read")
async def _activity(request: web.Request, repo: Repo) -> web.Response:
    ref = request.query.get("ref")
    return page(request, [push for push in repo.activity if ref in (None, push["ref"])])


@route("GET", "check-runs/{check_run_id}/annotations", "checks=read")
async def _annotations(request: web.Request, repo: Repo) -> web.Response:
    check = one(_checks_with_id(repo, request.match_info["check_run_id"]))
    annotations = [
        {"path": path, "start_line": line, "message": message, "annotation_level": "failure"}
        for path, line, message in check.annotations
    ]
    return page(request, annotations)


@route("GET", "actions/jobs/{job_id}/logs", "actions=read")
async def _log(request: web.Request, repo: Repo) -> web.Response:
    check = one(_checks_with_id(repo, request.match_info["job_id"]))
    return web.Response(status=302, headers={"location": f"{repo.github.url}/job-logs/{check.id}"})


async def log_download(request: web.Request) -> web.Response:
    for repo in request.app[HUB].repos:
        for check in _checks_with_id(repo, request.match_info["job"]):
            return web.Response(body=b"\xef\xbb\xbf" + check.log, content_type="text/plain")
    raise access.not_found()


@route("POST", "actions/runs/{run_id}/rerun-failed-jobs", "actions=write")
async def _rerun(request: web.Request, repo: Repo) -> web.Response:
    run = one(run for run in repo.ci.runs if run.id == int(request.match_info["run_id"]))
    if any(check.run is run and not check.conclusion for check in repo.ci.latest(run.commit)):
        raise access.refusal(web.HTTPForbidden, "This workflow is already running")
    repo.ci.rerun(run)
    return _created({})
