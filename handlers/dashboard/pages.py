"""What each page reads from the stores."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from handlers.dashboard import markup
from handlers.runs import changes, diffs, formatting
from handlers.runs.catalog import Catalog, Group, Listing, RunSource, named
from handlers.runs.search import RunSearch
from handlers.runs.summary import Summary, summarise
from handlers.runs.timeline import timeline
from handlers.runs.transcript import read_transcript, read_transcripts
from pipeline.attachments.taken import decode_pictures, stored_name
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.hashing import digest
from pipeline.metrics.scorecard import Scorecard
from pipeline.ports.clock import Clock
from pipeline.ports.store import RunKey
from pipeline.run import Run, Stage, State

log = logging.getLogger(__name__)

T = TypeVar("T")

RUNS_IN_OVERVIEW = 6  # Of each state.
RUNS_A_PAGE = 50
STEPS_A_PAGE = 100
LONGEST_SEARCH = 500

# The page's script reads these once. No link repeats them.
_NOT_IN_LINKS = ("token", "live")


@dataclass(frozen=True)
class Pagination(Generic[T]):
    items: Sequence[T]  # Those on this page.
    number: int
    last: int


class DashboardPages:
    def __init__(self, catalog: Catalog, clock: Clock) -> None:
        self._catalog = catalog
        self._clock = clock
        self._templates = _templates()
        self._search = RunSearch()
        self._scorecards: dict[RunSource, Scorecard] = {}

    def routes(self) -> list[web.RouteDef]:
        run = r"/runs/{repo:\d{1,18}}/{number:\d{1,18}}"
        return [
            web.get("/", self.runs),
            web.get(run, self.run),
            web.get(f"{run}/transcript", self.transcript),
            web.get(f"{run}/diff", self.diff),
            web.get(f"{run}/patch", self.patch),
            web.get(run + "/pictures/{side:before|after}", self.picture),
            web.get("/scorecard", self.scorecard),
        ]

    async def runs(self, request: web.Request) -> web.Response:
        text = request.query.get("q", "")
        if len(text) > LONGEST_SEARCH:
            raise UserError(f"A search may have at most {LONGEST_SEARCH} characters.")
        state = request.query.get("state")
        chosen = Group.named(state) if state else None
        everything = await self._catalog.listings()
        exact = named(everything, text)
        if exact:
            raise web.HTTPFound(_path(exact))

        groups: dict[Group, list[Listing]] = {group: [] for group in Group}
        for listing in await self._search.matching(everything, text):
            groups[listing.group].append(listing)
        page = _paginate(request, groups[chosen] if chosen else [], RUNS_A_PAGE)
        shown: dict[Group, Sequence[Listing]]
        if chosen:
            shown = {chosen: page.items}
        else:
            shown = {group: runs[:RUNS_IN_OVERVIEW] for group, runs in groups.items()}

        now = self._clock.now()
        return self._render(
            request,
            "runs",
            text=text,
            groups=groups,
            lists={group: await summarise(runs, now) for group, runs in shown.items() if runs},
            chosen=chosen,
            page=page,
            any_runs=bool(everything),
        )

    async def run(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        [summary] = await summarise([listing], self._clock.now())
        run = summary.run
        audit = await listing.store.audit(listing.key)
        diff = await changes.pushed_diff(listing, run)
        patch = await changes.kept_patch(listing, run)
        return self._render(
            request,
            "run",
            summary=summary,
            report=_report(summary),
            url=self._catalog.url(listing),
            commit_url=partial(self._catalog.commit_url, listing),
            current_stage=_current_stage(run),
            diff=diff,
            diff_files=diffs.by_file(diff.text) if diff else [],
            patch=patch,
            patch_files=diffs.by_file(patch.content.decode(errors="replace")) if patch else [],
            examiner_files=await changes.examiner_files(listing, run),
            audit=audit,
            timeline=timeline(audit, run),
            workers=await read_transcripts(listing),
        )

    async def picture(self, request: web.Request) -> web.Response:
        """One of the pair that the receipt shows."""
        listing = await self._listing(request)
        run = await listing.store.run(listing.key) or Run()
        stored = await listing.store.get(listing.key, stored_name(run.head.commit))
        if not stored:
            raise web.HTTPNotFound
        taken = decode_pictures(stored)
        picture = taken.before if request.match_info["side"] == "before" else taken.after
        return web.Response(body=picture.content, content_type=picture.media_type)

    async def transcript(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        worker = await read_transcript(listing, request.query.get("worker", ""))
        if not worker.entries:
            raise web.HTTPNotFound
        steps = worker.steps()
        return self._render(
            request,
            "transcript",
            listing=listing,
            worker=worker,
            name=worker.name(await listing.store.audit(listing.key)),
            failures=[step for step in steps if step.failure],
            page=_paginate(request, steps, STEPS_A_PAGE),
            steps_a_page=STEPS_A_PAGE,
        )

    async def diff(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        diff = await changes.pushed_diff(listing, await listing.store.run(listing.key) or Run())
        if not diff:
            raise web.HTTPNotFound
        return _download(diff.text.encode(), f"run-{listing.key.number}.diff")

    async def patch(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        patch = await changes.kept_patch(listing, await listing.store.run(listing.key) or Run())
        if not patch:
            raise web.HTTPNotFound
        return _download(patch.content, f"run-{listing.key.number}.patch")

    async def scorecard(self, request: web.Request) -> web.Response:
        cards = []
        for source in self._catalog.sources:
            scorecard = self._scorecards.setdefault(source, Scorecard(source.store))
            scores = await scorecard.read(await source.store.rows())
            if scores:
                cards.append((source, scores))
        return self._render(request, "scorecard", cards=cards)

    @web.middleware
    async def explain_errors(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            text = "There is no such page. Old runs may have been removed."
            return self._error(request, 404, "Not found", text)
        except UserError as error:
            return self._error(request, 400, "That cannot be shown", str(error))
        except (Unavailable, Blocked) as error:
            text = f"{str(error).rstrip('.')}. Reload this page to try again."
            return self._error(request, 503, "The runs cannot be read just now", text)
        except web.HTTPException:
            raise
        except Exception:
            log.exception("The page %s failed.", request.rel_url.raw_path)
            text = "The error is in the output of `frankie dashboard`."
            return self._error(request, 500, "This page failed", text)

    def _error(self, request: web.Request, status: int, heading: str, text: str) -> web.Response:
        response = self._render(request, "error", heading=heading, text=text)
        response.set_status(status)
        return response

    async def _listing(self, request: web.Request) -> Listing:
        key = RunKey(int(request.match_info["repo"]), int(request.match_info["number"]))
        listing = await self._catalog.at(key)
        if not listing:
            raise web.HTTPNotFound
        return listing

    def _render(self, request: web.Request, template: str, **facts: object) -> web.Response:
        page = self._templates.get_template(f"{template}.html")
        html = page.render(facts, here=partial(_query_with, request), now=self._clock.now())
        return web.Response(text=html, content_type="text/html")


def _query_with(request: web.Request, **changes: object) -> str:
    """This page's query, with some of it changed. None takes a part out."""
    parts = {**request.query, **changes}
    query = {key: str(value) for key, value in parts.items() if value and key not in _NOT_IN_LINKS}
    return "?" + request.rel_url.with_query(query).raw_query_string


def _paginate(request: web.Request, items: Sequence[T], size: int) -> Pagination[T]:
    last = max(1, math.ceil(len(items) / size))
    asked = request.query.get("page", "")[:9]
    number = int(asked) if asked.isdecimal() else 1
    number = min(max(number, 1), last)
    return Pagination(items[(number - 1) * size : number * size], number, last)


def _current_stage(run: Run) -> int:
    """The index of the stage under way. Those before it are done."""
    if run.state is State.IDLE:
        return -1
    return len(Stage) if run.state is State.READY else list(Stage).index(run.lifecycle.stage)


def _report(summary: Summary) -> str:
    """With a short hash, and without the pictures, which have a section of their own."""
    run = summary.run
    if not run.head.receipt:
        return summary.report
    receipt = replace(run.head.receipt, commit=run.head.receipt.commit[:7], pictures=None)
    shown = replace(run, head=replace(run.head, receipt=receipt))
    return replace(summary, run=shown).report


def _download(content: bytes, name: str) -> web.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=content, content_type="text/plain", headers=headers)


def _path(listing: Listing) -> str:
    return f"/runs/{listing.key.repo_id}/{listing.key.number}"


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("handlers.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "ago": formatting.ago,
        "comment": markup.comment,
        "counted": formatting.counted,
        "dollars": formatting.dollars,
        "duration": formatting.duration,
        "figure": "{:,}".format,
        "moment": formatting.moment,
        "path": _path,
        "short_hash": lambda text: digest(text)[:10],
        "spans": markup.spans,
    }
    templates.globals["stages"] = list(Stage)
    return templates
