"""What Frankie shows and says on a pull request. It writes only what the last look lacks."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from app.github import parse, queries
from app.github.api import RepoApi, RequestRefused
from app.github.labels import create_label, missing_labels
from app.github.nodes import LabelledRepository, Named, NodeList
from pipeline.messages.side_requests import with_place
from pipeline.run import LABELS, Post
from pipeline.snapshot import Comment, Snapshot, Thread

log = logging.getLogger(__name__)

STICKY = "<!-- frankie:sticky -->"


class Display:
    def __init__(self, api: RepoApi, number: int) -> None:
        self._api = api
        self._number = number
        # What the pull request shows, from the last look and this object's own writes since.
        self._missing_labels: list[str] = []
        self._labels: set[str] = set()
        self._sticky: tuple[str, str] | None = None  # Its path and body.
        self._duplicates: list[str] = []

    def note(
        self, repository: LabelledRepository, labels: NodeList[Named] | None, own: list[Comment]
    ) -> None:
        """Take in what a look has found. `own` are Frankie's comments."""
        self._missing_labels = missing_labels(repository)
        names = [label.name for label in labels.items] if labels else []
        self._labels = {name for name in names if name.upper() in LABELS}
        stickies = [comment for comment in own if comment.body.startswith(STICKY)]
        if stickies:
            self._sticky = (_path(stickies[0].id), stickies[0].body)
        elif self._sticky:
            # A read can lag behind its creation. If it was deleted, the next edit finds that out.
            self._sticky = (self._sticky[0], "")
        self._duplicates = list(_duplicates(own))

    async def show(self, label: str | None, sticky: str | None) -> None:
        if label and label not in map(str.upper, self._labels):
            if label in self._missing_labels:
                await create_label(self._api, label)
            await self._api.post(f"issues/{self._number}/labels", {"labels": [label]})
            self._labels.add(label)
        if sticky:
            await self._show_sticky(f"{STICKY}\n{sticky}")
        for other in [other for other in self._labels if other.upper() != label]:
            await self._api.delete(f"issues/{self._number}/labels/{{name}}", name=other)
            self._labels.discard(other)
        while self._duplicates:
            await self._api.delete(self._duplicates.pop())

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        if post.react_to:
            # The comment may be deleted already. A repeated reaction changes nothing.
            with suppress(RequestRefused):
                await self._api.post(f"{_path(post.react_to)}/reactions", {"content": post.body})
            return
        thread = next((thread for thread in snapshot.threads if thread.id == post.thread), None)
        await self._say_once(post, snapshot.own_comments(), thread)
        if thread and post.resolve and not thread.resolved:
            # The reply is what matters, so a thread that cannot be resolved is left open.
            await self._api.graphql(queries.RESOLVE, thread=thread.id)

    async def warn(self, label: str | None, post: Post) -> None:
        """Say something once and set a label, when a pull request or issue cannot be looked at."""
        repository = await queries.shown(self._api, self._number)
        shown = repository.issue_or_pull_request
        if shown.closed:
            return
        people = parse.People(await self._api.github.slug(), ())
        said = [people.comment("comment", node) for node in shown.comments.items]
        own = [comment for comment in said if comment.author.is_frankie]
        self.note(repository, shown.labels, own)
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
            except RequestRefused as error:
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
        if any(comment.body.startswith(marker) for comment in own):
            return
        if post.reviewed_commit:
            await self._review(f"{marker}\n{post.body}", post)
        else:
            await self._say(f"{marker}\n{post.body}", thread)

    async def _review(self, body: str, post: Post) -> None:
        """Submit a review that only comments. If GitHub refuses a line, say it all in a comment."""
        comments = [
            {"path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.body}
            for comment in post.line_comments
        ]
        review = {"event": "COMMENT", "commit_id": post.reviewed_commit, "body": body}
        try:
            await self._api.post(f"pulls/{self._number}/reviews", review | {"comments": comments})
        except RequestRefused as error:
            if error.status != 422 and not _is_locked(error):
                raise
            await self._say("\n\n".join([body, *map(with_place, post.line_comments)]))

    async def _say(self, body: str, thread: Thread | None = None) -> Any:
        """Post a comment, in the conversation if its thread will not take it, and return it.

        Return None for one that GitHub will never take, which must not hold up the run.
        """
        conversation = f"issues/{self._number}/comments"
        places = [conversation]
        if thread:
            first = parse.number(thread.comments[0].id)
            places.insert(0, f"pulls/{self._number}/comments/{first}/replies")
        for place in places:
            try:
                return await self._api.post(place, {"body": body})
            except RequestRefused as error:
                thread_is_gone = error.status == 404 and place != conversation
                if not (error.status == 422 or _is_locked(error) or thread_is_gone):
                    raise
                log.warning(
                    "A comment on %s#%s was refused: %s", self._api.name, self._number, error
                )
        return None


def _is_locked(error: RequestRefused) -> bool:
    return error.status == 403 and "is locked" in str(error)


def _duplicates(own: list[Comment]) -> Iterator[str]:
    """The paths of comments that repeat an earlier one's marker.

    GitHub cannot check an epoch, so a stalled worker can say a thing a second time.
    """
    markers = set()
    for comment in own:
        marker = comment.body.partition("\n")[0].strip()
        can_be_deleted = not comment.id.startswith("review:")
        if marker in markers and marker.startswith("<!-- frankie:") and can_be_deleted:
            yield _path(comment.id)
        markers.add(marker)


def _path(comment: str) -> str:
    section = "pulls" if comment.startswith("inline:") else "issues"
    return f"{section}/comments/{parse.number(comment)}"
