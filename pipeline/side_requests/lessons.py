"""A repository's lessons: rules that its writers have taught, for later builders and reviewers."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pipeline.engine.recipes import render
from pipeline.facts import Lesson
from pipeline.messages import side_requests as messages
from pipeline.run import Post
from pipeline.run.side_requests import SideRequest
from pipeline.stages.context import Context

MOST_KEPT = 500
MOST_GIVEN = 20


async def remember(request: SideRequest, context: Context) -> Post | None:
    """Store the request's lesson. One that came from a review is announced in that reply."""
    assert request.lesson
    store = context.services.store
    repo_id = context.claim.lease.key.repo_id
    others = [kept for kept in await store.lessons(repo_id) if kept.id != request.lesson.id]
    if len(others) >= MOST_KEPT:
        return request.reply(messages.too_many_lessons(MOST_KEPT))
    lesson = replace(request.lesson, pull_request=context.claim.lease.key.number)
    await store.save_lesson(repo_id, lesson)
    return None if request.is_announced else request.reply(messages.remembered(lesson))


async def forget(request: SideRequest, context: Context) -> Post:
    """Delete a lesson. The reply is the same if it is not there, as after a crash it is not."""
    await context.services.store.delete_lesson(context.claim.lease.key.repo_id, request.text)
    return request.reply(messages.forgotten(request.text))


async def recall(context: Context, topic: str) -> tuple[Lesson, ...]:
    """The repository's lessons that bear most on `topic`, such as a spec and the files it names."""
    lessons = await context.services.store.lessons(context.claim.lease.key.repo_id)
    if not lessons:
        return ()
    files = await context.repo.files(context.snapshot.head)
    return most_relevant(lessons, topic, files)


def lessons_brief(lessons: Iterable[Lesson]) -> str:
    """For a builder or a reviewer. No worker that can permit a change to a test is given it."""
    return render("briefs/lessons.md", lessons=list(lessons))


def most_relevant(
    lessons: Iterable[Lesson], topic: str, files: Mapping[str, bytes]
) -> tuple[Lesson, ...]:
    """Those whose code is still in `files`, by how many words they share with `topic`."""
    topic_words = _words(topic)

    def relevance(lesson: Lesson) -> tuple[int, float]:
        shared = topic_words & _words(f"{lesson.rule} {lesson.path} {lesson.symbol}")
        return len(shared), lesson.at

    live = [lesson for lesson in lessons if not has_lapsed(lesson, files)]
    return tuple(sorted(live, key=relevance, reverse=True)[:MOST_GIVEN])


def has_lapsed(lesson: Lesson, files: Mapping[str, bytes]) -> bool:
    """Whether the file that it cites is gone, or no longer holds the name that it cites."""
    if not lesson.path:
        return False
    return lesson.path not in files or lesson.symbol.encode() not in files[lesson.path]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{4,}", text.lower()))
