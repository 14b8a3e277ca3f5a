"""A request that is served beside the build, or where there is none."""

from dataclasses import dataclass

from pipeline.facts import Lesson
from pipeline.run.outbox import Post
from pipeline.text.commands import Verb


@dataclass(frozen=True)
class SideRequest:
    id: str
    verb: Verb  # ASK, REVIEW, REMEMBER or FORGET.
    author: str
    text: str = ""  # The question with what came before it, or the id of the lesson to forget.
    thread: str = ""
    lesson: Lesson | None = None
    is_announced: bool = False  # Another reply says that it is done.
    # It has its own tries and waits, so that it uses up none of the build's.
    crashes: int = 0
    not_before: float = 0

    def reply(self, body: str) -> Post:
        return Post(f"answer-{self.id}", body, self.thread)
