"""What Frankie shows and says on a pull request. Each write is made only if the last look shows the need."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from app.github import parse, queries
from app.github.api import Refused, RepoApi
from app.github.labels import create_labels
from pipeline.run import LABELS, Post
from pipeline.snapshot import Comment, Snapshot, Thread

log = logging.getLogger(__name__)

STICKY = "<!-- frankie:sticky -->"


class Display:
    def __init__(self, api: RepoApi, number: int) -> None:
        self._api, self._number = api, number
        # What the pull request shows, from the last look and this object's own writes since.
        self._repo: Any = None
        self._labels: set[str] = set()
        self._sticky: tuple[str, str] | None = None  # Its path and body.
        self._twins: list[str] = []

    def note(self, repository: Any, own: list[Comment]) -> None:
        self._repo, worn = repository, repository["pullRequest"]["labels"]["nodes"]
        self._labels = {label["name"] for label in worn if label["name"].upper() in LABELS}
        stickies = (
            (_path(comment.id), comment.body) for comment in own if comment.body.startswith(STICKY)
        )
        # A read can lag behind the comment's creation. If it was deleted instead, the next edit finds that out.
        self._sticky = next(stickies, self._sticky and (self._sticky[0], ""))
        self._twins = list(_twins(own))

    async def show(self, label: str | None, sticky: str | None) -> None:
        if label and label not in map(str.upper, self._labels):
            await create_labels(self._api, self._repo, [label])
            await self._api.post(f"issues/{self._number}/labels", {"labels": [label]})
            self._labels.add(label)
        if sticky:
            await self._show_sticky(f"{STICKY}\n{sticky}")
        for other in [other for other in self._labels if other.upper() != label]:
            await self._api.delete(f"issues/{self._number}/labels/{{name}}", name=other)
            self._labels.discard(other)
        while self._twins:
            await self._api.delete(self._twins.pop())

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        if post.react_to:
            with suppress(
                Refused
            ):  # The comment may be deleted already. A repeated reaction changes nothing.
                await self._api.post(f"{_path(post.react_to)}/reactions", {"content": post.body})
            return
        thread = next((thread for thread in snapshot.threads if thread.id == post.thread), None)
        await self._say_once(post, snapshot.own_comments(), thread)
        if thread and post.resolve and not thread.resolved:
            await self._api.graphql(
                queries.RESOLVE, optional=("resolveReviewThread",), thread=thread.id
            )

    async def warn(self, label: str | None, post: Post) -> None:
        """It needs no permission but that for pull requests."""
        repository = (await self._api.graphql(queries.SHOWN, number=self._number))["repository"]
        pr, people = repository["pullRequest"], parse.People(await self._api.github.slug(), ())
        if pr["state"] == "OPEN":
            said = (people.comment("comment", node) for node in pr["comments"]["nodes"])
            self.note(repository, own := [comment for comment in said if comment.author.is_frankie])
            await self._say_once(post, own)
            if label:
                await self.show(label, None)

    async def _show_sticky(self, body: str) -> None:
        if self._sticky:
            path, shown = self._sticky
            try:
                if shown != body:
                    await self._api.patch(path, {"body": body})
                self._sticky = path, body
                return
            except Refused as error:
                if _is_locked(error):
                    return
                if error.status != 404:
                    raise
        made = await self._say(body)
        self._sticky = (f"issues/comments/{made['id']}", body) if made else None

    async def _say_once(
        self, post: Post, own: Iterable[Comment], thread: Thread | None = None
    ) -> None:
        marker = f"<!-- frankie:{post.id} -->"
        if not any(comment.body.startswith(marker) for comment in own):
            await self._say(f"{marker}\n{post.body}", thread)

    async def _say(self, body: str, thread: Thread | None = None) -> Any:
        """A comment that GitHub will never take must not hold up the run behind it."""
        places = (
            [f"pulls/{self._number}/comments/{parse.number(thread.comments[0].id)}/replies"]
            if thread
            else []
        )
        for place in (*places, f"issues/{self._number}/comments"):
            try:
                return await self._api.post(place, {"body": body})
            except Refused as error:
                if (
                    error.status != 422
                    and not _is_locked(error)
                    and not (error.status == 404 and place in places)
                ):
                    raise
                log.warning(
                    "A comment on %s#%s was refused: %s", self._api.name, self._number, error
                )
        return None


def _is_locked(error: Refused) -> bool:
    return error.status == 403 and "is locked" in str(error)


def _twins(own: list[Comment]) -> Iterator[str]:
    """GitHub cannot check an epoch, so a stalled worker, or one that read too early, can say a thing a second time."""
    markers = set()
    for comment in own:
        marker = comment.body.partition("\n")[0].strip()
        if marker in markers and marker.startswith("<!-- frankie:"):
            yield _path(comment.id)
        markers.add(marker)


def _path(comment: str) -> str:
    return (
        f"{'pulls' if comment.startswith('inline:') else 'issues'}/comments/{parse.number(comment)}"
    )
