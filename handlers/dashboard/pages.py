"""What each page reads from the stores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from handlers.dashboard import markup
from handlers.runs import formatting
from handlers.runs.catalog import Catalog, Group, Listing, Source, matching, named
from handlers.runs.summary import summarise
from handlers.runs.transcript import read_transcript, read_transcripts
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.messages.sticky import sections
from pipeline.metrics.scorecard import Scorecard
from pipeline.ports.clock import Clock
from pipeline.ports.store import RunKey
from pipeline.run import Stage

T = TypeVar("T")

RUNS_IN_OVERVIEW = 6  # Of each state.
RUNS_A_PAGE = 50
PARTS_A_PAGE = 100
LIVE_SECONDS = 10


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    last: int


class Pages:
    def __init__(self, catalog: Catalog, clock: Clock) -> None:
        self._catalog, self._clock, self._templates = catalog, clock, _templates()
        self._scorecards: dict[Source, Scorecard] = {}

    def routes(self) -> list[web.RouteDef]:
        run = r"/runs/{repo:\d{1,18}}/{number:\d{1,18}}"
        return [
            web.get("/", self.runs),
            web.get(run, self.run),
            web.get(run + "/transcript", self.transcript),
            web.get("/scorecard", self.scorecard),
        ]

    async def runs(self, request: web.Request) -> web.Response:
        everything, text = await self._catalog.listings(), request.query.get("q", "")
        if found := named(everything, text):
            raise web.HTTPFound(_path(found))
        groups: dict[Group, list[Listing]] = {group: [] for group in Group}
        for listing in matching(everything, text):
            groups[listing.group].append(listing)
        chosen = Group.named(state) if (state := request.query.get("state")) else None
        page = _page(request, groups[chosen] if chosen else [], RUNS_A_PAGE)
        shown = (
            {chosen: page.items}
            if chosen
            else {group: runs[:RUNS_IN_OVERVIEW] for group, runs in groups.items()}
        )
        lists = {
            group: await summarise(runs, self._clock.now()) for group, runs in shown.items() if runs
        }
        facts = {
            "groups": groups,
            "lists": lists,
            "chosen": chosen,
            "page": page,
            "any_runs": bool(everything),
        }
        return self._render(request, "runs", text=text, **facts)

    async def run(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        [summary] = await summarise([listing], self._clock.now())
        return self._render(
            request,
            "run",
            summary=summary,
            url=self._catalog.url(listing),
            report="\n\n".join(sections(summary.run)).strip(),
            timeline=formatting.timeline(await listing.source.store.audit(listing.key)),
            workers=await read_transcripts(listing),
        )

    async def transcript(self, request: web.Request) -> web.Response:
        listing = await self._listing(request)
        worker = await read_transcript(listing, request.query.get("worker", ""))
        if not worker.entries:
            raise web.HTTPNotFound
        page = _page(request, worker.parts(), PARTS_A_PAGE)
        return self._render(request, "transcript", listing=listing, worker=worker, page=page)

    async def scorecard(self, request: web.Request) -> web.Response:
        cards = []
        for source in self._catalog.sources:
            scorecard = self._scorecards.setdefault(source, Scorecard(source.store))
            if scores := await scorecard.read(await source.store.rows()):
                cards.append((source, scores))
        return self._render(request, "scorecard", cards=cards)

    @web.middleware
    async def explain_errors(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            status, heading, text = (
                404,
                "Not found",
                "There is no such page. Old runs may have been removed.",
            )
        except UserError as error:
            status, heading, text = 400, "That cannot be shown", str(error)
        except (Unavailable, Blocked) as error:
            status, heading, text = 503, "The store cannot be read", str(error)
        response = self._render(request, "error", heading=heading, text=text)
        response.set_status(status)
        return response

    async def _listing(self, request: web.Request) -> Listing:
        key = RunKey(int(request.match_info["repo"]), int(request.match_info["number"]))
        if not (listing := await self._catalog.at(key)):
            raise web.HTTPNotFound
        return listing

    def _render(self, request: web.Request, name: str, **facts: object) -> web.Response:
        def here(**changes: object) -> str:
            """This page's query, with some of it changed. None takes a part out."""
            query = {
                key: str(value) for key, value in {**request.query, **changes}.items() if value
            }
            return "?" + request.rel_url.with_query(query).raw_query_string

        live = "live" in request.query
        html = self._templates.get_template(f"{name}.html").render(
            facts, here=here, live=live, now=self._clock.now()
        )
        return web.Response(
            text=html,
            content_type="text/html",
            headers={"Refresh": str(LIVE_SECONDS)} if live else {},
        )


def _page(request: web.Request, items: Sequence[T], size: int) -> Page[T]:
    asked, last = request.query.get("page", "1"), max(1, -(-len(items) // size))
    number = min(max(int(asked[:9]), 1), last) if asked.isdecimal() else 1
    return Page(items[(number - 1) * size : number * size], number, last)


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
    words = (
        formatting.ago,
        formatting.detail,
        formatting.dollars,
        formatting.duration,
        formatting.event,
        formatting.moment,
    )
    templates.filters |= {
        function.__name__: function for function in (*words, markup.comment, markup.spans)
    }
    templates.filters |= {"path": _path, "figure": "{:,}".format}
    templates.globals["stages"] = list(Stage)
    return templates
