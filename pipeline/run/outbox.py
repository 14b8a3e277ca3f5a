"""What a run still has to say, on the pull request and in chat."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class LineComment:
    path: str
    line: int
    body: str


@dataclass(frozen=True)
class Post:
    """Something to say once, found again by its id after a crash."""

    id: str
    body: str = ""
    thread: str = ""
    resolve: bool = False
    react_to: str = ""  # For a reaction, the comment; `body` is then the reaction's name.
    reviewed_commit: str = ""  # Set for a review, which only ever comments.
    line_comments: tuple[LineComment, ...] = ()


@dataclass(frozen=True)
class Follower:
    """Someone who gave a command in chat, and waits there to hear the end."""

    reply_to: str
    asked_at: float
    refused: bool = False
    declined: bool = False  # They asked on an issue, where Frankie may not build.


@dataclass(frozen=True)
class Outbox:
    posts: tuple[Post, ...] = ()
    followers: tuple[Follower, ...] = ()

    def with_post(self, post: Post) -> Self:
        return replace(self, posts=(*self.posts, post))

    def without_posts(self, ids: Collection[str]) -> Self:
        return replace(self, posts=tuple(post for post in self.posts if post.id not in ids))

    def with_followers(self, followers: Iterable[Follower]) -> Self:
        """However often someone has asked, they get one message."""
        by_person = {follower.reply_to: follower for follower in (*self.followers, *followers)}
        return replace(self, followers=tuple(by_person.values()))

    def without_followers(self, told: Collection[Follower]) -> Self:
        waiting = [follower for follower in self.followers if follower not in told]
        return replace(self, followers=tuple(waiting))
