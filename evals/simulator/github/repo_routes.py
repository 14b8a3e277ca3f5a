"""The REST routes under a repository. There is none that merges."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from aiohttp import web

from evals.simulator.github import access, payloads
from evals.simulator.github.pull import Pull
from evals.simulator.github.records import Text, is_bot
from evals.simulator.github.repo import Repo
from evals.simulator.github.routing import HUB, page

T = TypeVar("T")
RepoHandler = Callable[[web.Request, Repo], Awaitable[web.Response]]

COMMENT_LIMIT = 65_536

routes = web.RouteTableDef()


def route(
    method: str, path: str, need: str, table: web.RouteTableDef = routes
) -> Callable[[RepoHandler], None]:
    def register(handler: RepoHandler) -> None:
        @table.route(method, "/repos/{owner}/{repo}/" + path)
        async def guarded(request: web.Request) -> web.Response:
            repo = access.repo_for(request.app[HUB], request, need)
            if (
                asked := f"{request.match_info['owner']}/{request.match_info['repo']}"
            ) != repo.name:
                moved = web.HTTPMovedPermanently if method == "GET" else web.HTTPTemporaryRedirect
                raise moved(str(request.rel_url).replace(asked, repo.name))
            return await handler(request, repo)

    return register


def one(found: Iterable[T]) -> T:
    for item in found:
        return item
    raise access.refusal(web.HTTPNotFound, "Not Found")


def _pull(request: web.Request, repo: Repo) -> Pull:
    number = request.match_info.get("issue_number") or request.match_info["pull_number"]
    return one(pull for pull in repo.pulls.values() if pull.number == int(number))


def _comment(request: web.Request, repo: Repo) -> tuple[Pull, Text]:
    id = int(request.match_info["comment_id"])
    return one(
        (pull, comment)
        for pull in repo.pulls.values()
        for comment in pull.comments
        if comment.id == id
    )


async def _body(request: web.Request) -> str:
    if not 0 < len(body := (await request.json())["body"]) <= COMMENT_LIMIT:
        raise access.refusal(
            web.HTTPUnprocessableEntity, f"Body is blank, or longer than {COMMENT_LIMIT} characters"
        )
    return str(body)


def _created(body: Any) -> web.Response:
    return web.json_response(body, status=201)


@route("GET", "collaborators/{username}/permission", "metadata=read")
async def _permission(request: web.Request, repo: Repo) -> web.Response:
    role = repo.roles.get(
        login := one(name for name in [request.match_info["username"]] if not is_bot(name)), "none"
    )
    permission = {"triage": "read", "maintain": "write"}.get(role, role)
    return web.json_response(
        {"permission": permission, "role_name": role, "user": payloads.user(login)}
    )


@route("GET", "rules/branches/{branch}", "metadata=read")
async def _rules(request: web.Request, repo: Repo) -> web.Response:
    branch, checks = request.match_info["branch"], [{"context": name} for name in repo.required]
    required = {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}
    rules: list[Any] = [required] if checks and branch == "main" else []
    return page(request, rules + [{"type": "required_signatures"}] * (branch in repo.signed))


@route("GET", "branches/{branch}", "contents=read")
async def _branch(request: web.Request, repo: Repo) -> web.Response:
    name = one(name for name in [request.match_info["branch"]] if repo.bare.tip(name))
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


@route("POST", "issues/{issue_number}/labels", "pull_requests=write")
async def _add_labels(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    for name in (await request.json())["labels"]:
        pull.label(name, repo.github.bot)
    return web.json_response([{"name": name} for name in pull.labels])


@route("DELETE", "issues/{issue_number}/labels/{name}", "pull_requests=write")
async def _remove_label(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    pull.unlabel(one(pull.labels & {request.match_info["name"]}), repo.github.bot)
    return web.json_response([{"name": name} for name in pull.labels])


@route("GET", "pulls", "pull_requests=read")
async def _list_pulls(request: web.Request, repo: Repo) -> web.Response:
    assert [request.query[name] for name in ("state", "sort", "direction")] == [
        "all",
        "updated",
        "desc",
    ]
    return page(
        request,
        sorted(repo.pulls.values(), key=lambda pull: -pull.updated_at),
        payload=payloads.pull_request,
    )


@route("GET", "pulls/{pull_number}", "pull_requests=read")
async def _read_pull(request: web.Request, repo: Repo) -> web.Response:
    return web.json_response(payloads.pull_request(_pull(request, repo)))


@route("POST", "issues/{issue_number}/comments", "pull_requests=write")
async def _create_comment(request: web.Request, repo: Repo) -> web.Response:
    if (pull := _pull(request, repo)).locked:
        raise access.refusal(web.HTTPForbidden, "Unable to create comment because issue is locked.")
    return _created(payloads.comment(pull, pull.comment(await _body(request), repo.github.bot)))


@route("PATCH", "issues/comments/{comment_id}", "pull_requests=write")
async def _edit_comment(request: web.Request, repo: Repo) -> web.Response:
    pull, comment = _comment(request, repo)
    pull.edit(comment, await _body(request), repo.github.bot)
    return web.json_response(payloads.comment(pull, comment))


@route("DELETE", "issues/comments/{comment_id}", "pull_requests=write")
async def _delete_comment(request: web.Request, repo: Repo) -> web.Response:
    pull, comment = _comment(request, repo)
    pull.delete(comment, repo.github.bot)
    return web.Response(status=204)


@route("DELETE", "pulls/comments/{comment_id}", "pull_requests=write")
async def _delete_inline(request: web.Request, repo: Repo) -> web.Response:
    threads = (thread for pull in repo.pulls.values() for thread in pull.threads)
    thread, comment = one(
        (t, c) for t in threads for c in t.comments if c.id == int(request.match_info["comment_id"])
    )
    thread.comments.remove(comment)
    return web.Response(status=204)


async def _react(request: web.Request, repo: Repo) -> web.Response:
    places = [
        said
        for pull in repo.pulls.values()
        for said in (pull.comments, *(t.comments for t in pull.threads))
    ]
    comment = one(
        c for place in places for c in place if c.id == int(request.match_info["comment_id"])
    )
    comment.reactions.add(content := (await request.json())["content"])
    return _created({"id": comment.id, "content": content})


route("POST", "issues/comments/{comment_id}/reactions", "pull_requests=write")(_react)
route("POST", "pulls/comments/{comment_id}/reactions", "pull_requests=write")(_react)


@route("POST", "pulls/{pull_number}/comments/{comment_id}/replies", "pull_requests=write")
async def _reply(request: web.Request, repo: Repo) -> web.Response:
    pull = _pull(request, repo)
    thread = one(
        thread
        for thread in pull.threads
        if thread.comments[0].id == int(request.match_info["comment_id"])
    )
    return _created(payloads.inline(pull.reply(thread, await _body(request), repo.github.bot)))


@route("GET", "check-runs/{check_run_id}/annotations", "checks=read")
async def _annotations(request: web.Request, repo: Repo) -> web.Response:
    check = one(
        check for check in repo.ci.checks if check.id == int(request.match_info["check_run_id"])
    )
    fields = ("path", "start_line", "message", "annotation_level")
    return page(
        request, [dict(zip(fields, (*note, "failure"), strict=True)) for note in check.annotations]
    )


@route("GET", "actions/jobs/{job_id}/logs", "actions=read")
async def _log(request: web.Request, repo: Repo) -> web.Response:
    check = one(check for check in repo.ci.checks if check.id == int(request.match_info["job_id"]))
    return web.Response(status=302, headers={"location": f"{repo.github.url}/job-logs/{check.id}"})


async def log_download(request: web.Request) -> web.Response:
    checks = (check for repo in request.app[HUB].repos for check in repo.ci.checks)
    check = one(check for check in checks if check.id == int(request.match_info["job"]))
    return web.Response(body=b"\xef\xbb\xbf" + check.log, content_type="text/plain")


@route("POST", "actions/runs/{run_id}/rerun-failed-jobs", "actions=write")
async def _rerun(request: web.Request, repo: Repo) -> web.Response:
    run = one(run for run in repo.ci.runs if run.id == int(request.match_info["run_id"]))
    if any(check.run is run and not check.conclusion for check in repo.ci.latest(run.commit)):
        raise access.refusal(web.HTTPForbidden, "This workflow is already running")
    repo.ci.rerun(run)
    return _created({})
