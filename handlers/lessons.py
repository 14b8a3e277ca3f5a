"""Read a repository's lessons for the operator."""

from collections.abc import Sequence

from pipeline.errors import UserError
from pipeline.facts import Lesson
from pipeline.ports.store import Store


async def lessons_of(store: Store, repo: str, forget: str = "") -> list[Lesson]:
    """The lessons of `owner/name`, oldest first, after deleting the one with the id `forget`."""
    rows = [row for row in await store.rows() if row.address.repo.lower() == repo.lower()]
    if not rows:
        raise UserError(f"Frankie has never worked in {repo!r}. Name a repository as owner/name.")
    # A new repository can take the name of a deleted one.
    repo_id = max(rows, key=lambda row: row.updated_at).address.key.repo_id
    lessons = sorted(await store.lessons(repo_id), key=lambda lesson: lesson.at)
    if not forget:
        return lessons
    if all(lesson.id != forget for lesson in lessons):
        raise UserError(f"{repo} has no lesson {forget!r}. `frankie lessons {repo}` lists them.")
    await store.delete_lesson(repo_id, forget)
    return [lesson for lesson in lessons if lesson.id != forget]


def as_lines(lessons: Sequence[Lesson]) -> str:
    lines = []
    for lesson in lessons:
        place = f", on {lesson.path}" if lesson.path else ""
        source = f"{lesson.teacher}, in #{lesson.pull_request}{place}"
        lines.append(_one_line(f"{lesson.id} {lesson.rule} ({source})"))
    return "\n".join(lines) or "There are no lessons yet. Comment `/frankie remember: TEXT`."


def as_markdown(lessons: Sequence[Lesson]) -> str:
    rules = [f"- {_one_line(lesson.rule)}" for lesson in lessons]
    return "\n".join(["## Lessons from reviews", "", *rules])


def _one_line(text: str) -> str:
    """Without line breaks, or control characters that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
