"""Look over every repository for the sweep, at next to no cost while nothing happens."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from app.github import parse, queries
from app.github.api import Client, GitHub, RepoApi
from app.github.labels import create_labels
from app.github.registration import lacking, owner_of
from pipeline.errors import Blocked, Gone, Unavailable
from pipeline.ports.pull_request import Survey
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import LABELS
from pipeline.text.commands import parse as parse_command

LONGEST_PAUSE = 300

_TIMES = ("createdAt", "submittedAt", "publishedAt", "lastEditedAt")


class _Refusal(NamedTuple):
    text: str
    at: float
    unread_since: float


class Surveyor:
    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._read_at: dict[int, float] = {}  # When each repository was last read in full.
        self._refused: dict[int, _Refusal] = {}

    async def survey(self, since: float, now: float) -> AsyncIterator[Survey]:
        """An outage in one place does not keep the others from being swept. It is raised at the end."""
        outages: list[Unavailable] = []
        for installation in await self._github.installations():
            try:
                async for found in self._installation(installation, since, now, outages):
                    yield found
            except (Blocked, Gone) as error:
                yield Survey(refusal=f"{owner_of(installation)}: {error}")
            except Unavailable as error:
                outages.append(error)
        if outages:
            raise outages[0]

    async def _installation(
        self, installation: Any, since: float, now: float, outages: list[Unavailable]
    ) -> AsyncIterator[Survey]:
        if installation["suspended_at"]:
            raise Blocked("The App is suspended.")
        if missing := lacking(installation["permissions"]):
            yield Survey(refusal=f"{owner_of(installation)}: The App lacks {', '.join(missing)}.")
        for repo in await self._github.repositories(installation["id"]):
            try:
                if not repo["archived"]:
                    api = RepoApi(self._github, installation["id"], repo["id"], repo["full_name"])
                    yield await self._repository(api, since, now)
            except Gone:
                continue
            except Unavailable as error:
                if error.retry_after:  # A rate limit holds for the whole installation.
                    raise
                outages.append(error)

    async def _repository(self, api: RepoApi, since: float, now: float) -> Survey:
        if refusal := self._refused.get(api.repo_id):
            if now < refusal.at + LONGEST_PAUSE:
                return Survey(refusal=refusal.text)
            since = refusal.unread_since
        read_at = self._read_at.get(api.repo_id, 0)
        changed: list[Any] = []
        try:
            changed, changed_at = await _changed(api, since)
            # Checks and conflicts do not count as changes. They mostly follow soon after one, so ask less and less.
            if not changed and now - read_at < min(LONGEST_PAUSE, (now - changed_at) / 10):
                return Survey()
            found = Survey(api.repo_id, await _marks(api), await _commands(api, changed, since))
        except Blocked as error:
            self._refused[api.repo_id] = refusal = _Refusal(f"{api.name}: {error}", now, since)
            return Survey(signals=await _despite_refusal(api, changed, since), refusal=refusal.text)
        self._read_at[api.repo_id] = now
        self._refused.pop(api.repo_id, None)
        return found


async def _changed(api: RepoApi, since: float) -> tuple[list[Any], float]:
    """The pull requests that changed, and when any last did. The address never varies, so GitHub can answer 304."""

    async def newest_first(client: Client, root: str) -> tuple[list[Any], float]:
        changed, latest = [], 0.0
        async for pr in client.getiter(
            f"{root}pulls?state=all&sort=updated&direction=desc&per_page=20"
        ):
            latest = max(latest, at := parse.moment(pr["updated_at"]))
            if at < int(since):
                break
            changed.append(pr)
        return changed, latest

    return await api.call(newest_first)


async def _marks(api: RepoApi) -> dict[Address, str]:
    marks: dict[Address, str] = {}
    page = {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        found = await api.graphql(
            queries.SURVEY, optional=("headRef",), labels=LABELS, after=page["endCursor"]
        )
        page = found["repository"]["pullRequests"]["pageInfo"]
        marks |= {
            _address(api, pr): parse.mark(pr) for pr in found["repository"]["pullRequests"]["nodes"]
        }
    await create_labels(api, found["repository"], LABELS)
    return marks


async def _commands(api: RepoApi, changed: list[Any], since: float) -> list[Signal]:
    """The step reads the command itself, and who wrote it. On a labelled pull request, the mark is enough."""
    ids, signals = (
        [pr["node_id"] for pr in changed if pr["state"] == "open" and not _is_labelled(pr)],
        [],
    )
    for start in range(0, len(ids), 20):
        for pr in (await api.graphql(queries.LATELY_SAID, ids=ids[start : start + 20]))["nodes"]:
            signals += [
                Signal(_address(api, pr), id, creates=True) for id in _command_ids(pr, since)
            ]
    return signals


def _command_ids(pr: Any, since: float) -> Iterator[str]:
    inline = [
        comment
        for thread in pr["reviewThreads"]["nodes"]
        for comment in thread["comments"]["nodes"]
    ]
    for kind, said in {
        "comment": pr["comments"]["nodes"],
        "review": pr["reviews"]["nodes"],
        "inline": inline,
    }.items():
        for one in (one for one in said if (one["author"] or {}).get("__typename") == "User"):
            at = max(parse.moment(one.get(name)) for name in _TIMES)
            if at >= int(since) and parse_command(one["body"]):
                yield f"{kind}:{one['fullDatabaseId']}"


async def _despite_refusal(api: RepoApi, changed: list[Any], since: float) -> list[Signal]:
    """Wake the runs on which somebody is waiting. Each meets the refusal itself, and tells them of it."""
    signals = [
        Signal(_address(api, pr), f"changed:{pr['updated_at']}", creates=True)
        for pr in changed
        if _is_labelled(pr)
    ]
    with suppress(Blocked):
        signals += await _commands(api, changed, since)
    return signals


def _is_labelled(pr: Any) -> bool:
    return any(label["name"].upper() in LABELS for label in pr["labels"])


def _address(api: RepoApi, pr: Any) -> Address:
    return Address(RunKey(api.repo_id, pr["number"]), api.installation, api.name)
