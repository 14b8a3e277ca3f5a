"""Look over every repository for the sweep, at next to no cost while nothing happens."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from app.github import parse, queries
from app.github.api import Client, GitHub, RepoApi
from app.github.labels import LabelQueue, missing_labels
from app.github.nodes import RecentActivity, RecentComment, moment
from app.github.registration import lacking, may_use_issues, owner_of
from pipeline.errors import Blocked, Gone, Unavailable
from pipeline.ports.pull_request import Survey
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import LABELS
from pipeline.text.commands import parse as parse_command
from pipeline.text.commands import with_mentions_as_commands

LONGEST_PAUSE = 300
PULL_REQUESTS_PER_QUERY = 20


class _Refusal(NamedTuple):
    text: str
    at: float


class Surveyor:
    def __init__(self, github: GitHub) -> None:
        self._github = github
        # By repository.
        self._read_at: dict[int, float] = {}  # When it was last read in full.
        self._refused: dict[int, _Refusal] = {}
        # By installation.
        self._limited_until: dict[int, float] = {}
        self._labels: dict[int, LabelQueue] = defaultdict(LabelQueue)

    async def survey(
        self, since: float, now: float, unread: Mapping[str, float]
    ) -> AsyncIterator[Survey]:
        """Survey each repository. An outage is raised at the end, so that it hides no other.

        A place in `unread` is an installation's id, or that and a repository's, as in "77/123".
        """
        outages: list[Unavailable] = []
        for installation in await self._github.installations():
            wait = self._limited_until.get(installation["id"], 0) - now
            if wait > 0:
                outages.append(Unavailable("GitHub's rate limit", wait))
                continue
            try:
                async for found in self._installation(installation, since, now, unread, outages):
                    yield found
            except (Blocked, Gone) as error:
                place = str(installation["id"])
                own = {name: at for name, at in unread.items() if name.split("/")[0] == place}
                refusal = f"{owner_of(installation)}: {error}"
                yield Survey(refusal=refusal, unread={place: since} | own)
            except Unavailable as error:
                self._limited_until[installation["id"]] = now + error.retry_after
                outages.append(error)
        if outages:
            raise outages[0]

    async def _installation(
        self,
        installation: Any,
        since: float,
        now: float,
        unread: Mapping[str, float],
        outages: list[Unavailable],
    ) -> AsyncIterator[Survey]:
        if installation["suspended_at"]:
            raise Blocked("The App is suspended.")
        missing = lacking(installation["permissions"])
        if missing:
            yield Survey(refusal=f"{owner_of(installation)}: The App lacks {', '.join(missing)}.")
        listings = ["pulls", "issues"] if may_use_issues(installation["permissions"]) else ["pulls"]
        for repo in await self._github.repositories(installation["id"]):
            if repo["archived"]:
                continue
            api = RepoApi(self._github, installation["id"], repo["id"], repo["full_name"])
            unread_since = unread.get(_place(api), unread.get(str(api.installation), since))
            try:
                yield await self._repository(api, listings, unread_since, now)
            except Gone:
                continue
            except Unavailable as error:
                if error.retry_after:  # A rate limit holds for the whole installation.
                    raise
                outages.append(error)
        await self._labels[installation["id"]].create_some(now)

    async def _repository(
        self, api: RepoApi, listings: list[str], since: float, now: float
    ) -> Survey:
        refusal = self._refused.get(api.repo_id)
        if refusal and now < refusal.at + LONGEST_PAUSE:
            return Survey(refusal=refusal.text, unread={_place(api): since})
        changed: list[Any] = []
        try:
            changed, changed_at = await _changed(api, listings, since)
            # Checks and conflicts do not count as changes. They mostly follow soon after one, so
            # ask for them less and less often.
            pause = min(LONGEST_PAUSE, (now - changed_at) / 10)
            if not changed and now - self._read_at.get(api.repo_id, 0) < pause:
                return Survey()
            repository = await queries.survey(api, LABELS)
            signals = await _commands(api, changed, since)
        except Blocked as error:
            refusal = _Refusal(f"{api.name}: {error}", now)
            self._refused[api.repo_id] = refusal
            signals = await _despite_refusal(api, changed, since)
            return Survey(signals=signals, refusal=refusal.text, unread={_place(api): since})
        self._read_at[api.repo_id] = now
        self._refused.pop(api.repo_id, None)
        self._labels[api.installation].want(api, missing_labels(repository))
        marks = {_address(api, pr.number): parse.mark(pr) for pr in repository.pull_requests.items}
        if repository.issues and "issues" in listings:
            for issue in repository.issues.items:
                marks[_address(api, issue.number)] = parse.issue_mark(issue)
        if repository.pull_requests.lost:
            # A run whose mark cannot be read is woken all the same, to meet the trouble itself.
            signals += _labelled(api, changed)
            api.drop_grant()  # The next token may have a permission that this one lacks.
        return Survey(api.repo_id, marks, signals)


async def _changed(api: RepoApi, listings: list[str], since: float) -> tuple[list[Any], float]:
    """The pull requests and issues that changed, and when any last did."""

    async def newest_first(client: Client, root: str) -> tuple[list[Any], float]:
        changed: dict[int, Any] = {}  # By number, as pull requests are listed among the issues too.
        latest = 0.0
        for listing in listings:
            # The address never varies, so that GitHub can answer 304.
            address = f"{root}{listing}?state=all&sort=updated&direction=desc&per_page=20"
            async for item in client.getiter(address):
                at = moment(item["updated_at"])
                latest = max(latest, at)
                if at < int(since):
                    break
                changed.setdefault(item["number"], item)
        return list(changed.values()), latest

    return await api.call(newest_first)


async def _commands(api: RepoApi, changed: list[Any], since: float) -> list[Signal]:
    """A signal for each new command on a pull request or issue with no label, and so with no mark.

    The step reads the command itself, and who wrote it.
    """
    ids = [pr["node_id"] for pr in changed if pr["state"] == "open" and not _is_labelled(pr)]
    slug = await api.github.slug()
    signals = []
    for start in range(0, len(ids), PULL_REQUESTS_PER_QUERY):
        for pr in await queries.recent_activity(api, ids[start : start + PULL_REQUESTS_PER_QUERY]):
            for kind, comment in _recent_comments(pr):
                if _is_new_command(comment, slug, since):
                    id = f"{kind}:{comment.full_database_id}"
                    signals.append(Signal(_address(api, pr.number), id, creates=True))
    return signals


def _recent_comments(pr: RecentActivity) -> Iterator[tuple[str, RecentComment]]:
    lists = [("comment", pr.comments), ("review", pr.reviews)]
    if pr.review_threads:
        lists += [("inline", thread.comments) for thread in pr.review_threads.items]
    for kind, comments in lists:
        for comment in comments.items if comments else ():
            yield kind, comment


def _is_new_command(comment: RecentComment, slug: str, since: float) -> bool:
    if not comment.author or comment.author.is_bot:
        return False
    at = max(comment.created_at, comment.submitted_at, comment.last_edited_at)
    if at < int(since):
        return False
    return parse_command(with_mentions_as_commands(comment.body, slug)) is not None


async def _despite_refusal(api: RepoApi, changed: list[Any], since: float) -> list[Signal]:
    """Wake the runs that somebody is waiting on. Each meets the refusal itself, and tells them."""
    signals = _labelled(api, changed)
    with suppress(Blocked):
        signals += await _commands(api, changed, since)
    return signals


def _labelled(api: RepoApi, changed: list[Any]) -> list[Signal]:
    return [
        Signal(_address(api, pr["number"]), f"changed:{pr['updated_at']}", creates=True)
        for pr in changed
        if _is_labelled(pr)
    ]


def _is_labelled(pr: Any) -> bool:
    return any(label["name"].upper() in LABELS for label in pr["labels"])


def _place(api: RepoApi) -> str:
    return f"{api.installation}/{api.repo_id}"


def _address(api: RepoApi, number: int) -> Address:
    return Address(RunKey(api.repo_id, number), api.installation, api.name)
