"""The pages of one simulated repository, on which the visitor is its maintainer."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from aiohttp import web

from evals.demo import story
from evals.simulator.github.conversation import Conversation
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.simulator.github.routing import one
from handlers.dashboard import markup
from pipeline.run import TRIGGER

LONGEST_TEXT = 65_536  # GitHub's limit.

_HIDDEN = re.compile(r"<!--.*?-->", re.DOTALL)
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
)
_templates.filters["markdown"] = lambda text: markup.comment(_HIDDEN.sub("", text))


class RepoPages:
    def __init__(self, repo: Repo, is_scripted: bool) -> None:
        self._repo = repo
        self._is_scripted = is_scripted

    def routes(self) -> list[web.RouteDef]:
        home = f"/{self._repo.name}"
        numbered = home + r"/{kind:pull|issues}/{number:\d{1,9}}"
        return [
            web.get("/", self._show_repo),
            web.get(home, self._show_repo),
            web.post(home, self._open),
            web.get(numbered, self._show_conversation),
            web.post(numbered, self._act),
        ]

    async def _show_repo(self, request: web.Request) -> web.Response:
        files = {path: self._repo.bare.read("main", path) for path in self._repo.bare.paths("main")}
        return self._page("repo.html", conversations=self._conversations(), files=files)

    async def _open(self, request: web.Request) -> web.Response:
        form = await self._form(request)
        title = form.get("title", "").strip()
        if not title:
            raise web.HTTPBadRequest(text="Give it a title.")
        body = story.SPEC if "example" in form else form.get("body", "")
        opened: Conversation
        if form.get("kind") == "issue":
            opened = self._repo.issue_pages[self._repo.open_issue(title, body)]
        else:
            opened = self._repo.open_pr(body, title)
        raise web.HTTPSeeOther(_path(opened))

    async def _show_conversation(self, request: web.Request) -> web.Response:
        item = self._conversation(request)
        pull = item if isinstance(item, Pull) else None
        diff = self._repo.bare.git("diff", f"{pull.base}...{pull.head}") if pull else ""
        checks = self._repo.ci.latest(pull.head) if pull else []
        return self._page(
            "conversation.html",
            item=item,
            pull=pull,
            diff=diff,
            checks=checks,
            conversations=self._conversations(),
        )

    async def _act(self, request: web.Request) -> web.Response:
        item = self._conversation(request)
        form = await self._form(request)
        if form.get("comment", "").strip():
            item.comment(form["comment"])
        if "label" in form:
            item.label(TRIGGER)
        raise web.HTTPSeeOther(_path(item))

    async def _form(self, request: web.Request) -> Mapping[str, str]:
        """The fields that were posted. Another site's are refused, as a run can cost money."""
        own = self._repo.github.url
        if request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text=f"Use the forms at {own}.")
        posted = await request.post()
        form = {name: str(value).replace("\r\n", "\n") for name, value in posted.items()}
        if any(len(value) > LONGEST_TEXT for value in form.values()):
            raise web.HTTPBadRequest(text=f"A text can have {LONGEST_TEXT:,} characters.")
        return form

    def _conversations(self) -> list[Conversation]:
        both = [*self._repo.pulls.values(), *self._repo.issue_pages.values()]
        return sorted(both, key=lambda item: item.number)

    def _conversation(self, request: web.Request) -> Conversation:
        number = int(request.match_info["number"])
        return one(item for item in self._conversations() if item.number == number)

    def _page(self, template: str, **values: Any) -> web.Response:
        html = _templates.get_template(template).render(
            repo=self._repo,
            is_scripted=self._is_scripted,
            example=story,
            trigger=TRIGGER,
            path=_path,
            **values,
        )
        return web.Response(text=html, content_type="text/html")


def _path(item: Conversation) -> str:
    kind = "pull" if isinstance(item, Pull) else "issues"
    return f"/{item.repo.name}/{kind}/{item.number}"
