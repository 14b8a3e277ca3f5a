"""What the benchmark has Frankie build: the demo's `slugify`, in a repository of any size."""

import random
import subprocess
from collections.abc import Mapping
from pathlib import Path

from evals import replies
from evals.demo import story
from evals.demo.story import CRITERIA as CRITERIA
from evals.demo.story import SPEC as SPEC
from evals.simulator.github.bare import GIT_ENV
from evals.simulator.github.repo import Repo
from evals.world import World
from pipeline.run import LABELS

LARGE = 5000  # Files.

CHANGE = (
    replies.write("textkit/slug.py", story.SLUG.replace("words(plain)", "words(plain.lower())"))
    + replies.write("tests/test_slug.py", story.TESTS)
    + replies.edit("CHANGES.md", "- Add `words`.", "- Add `slugify`.\n- Add `words`.")
)


def module(seed: int, functions: int = 40) -> str:
    """About 100 bytes a function, and no two alike."""
    numbers = random.Random(seed)
    return "\n\n".join(
        f"def scale_{numbers.getrandbits(32):x}(amount, offset={n}):\n"
        f"    total = amount * {numbers.getrandbits(24)} + offset\n"
        f"    return total % {numbers.getrandbits(16) + 1}\n"
        for n in range(functions)
    )


def files(count: int = 0) -> dict[str, bytes]:
    """The demo's repository, with more modules, twenty to a folder."""
    more = {
        f"lib/area_{n // 400}/part_{n // 20}/module_{n}.py": module(n).encode()
        for n in range(count)
    }
    return story.files() | more


def commit(
    folder: Path, contents: Mapping[str, bytes], message: str = "Start", first: bool = True
) -> None:
    """To main, in one call of git."""
    committer = "maintainer <m@example.invalid> 1700000000 +0000"
    head = f"commit refs/heads/main\ncommitter {committer}\ndata {len(message)}\n"
    rows = (
        b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data)
        for path, data in contents.items()
    )
    stream = b"".join(
        [f"{head}{message}\n".encode(), b"" if first else b"from refs/heads/main^0\n", *rows]
    )
    git(folder, "fast-import", "--quiet", stdin=stream)


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> None:
    subprocess.run(["git", "-C", folder, *arguments], input=stdin, env=GIT_ENV, check=True)


def repository(world: World, count: int = 0) -> Repo:
    """One in which Frankie's labels exist, as they do from the App's installation on."""
    repo = world.github.create_repo(f"bench/textkit-{len(world.github.repos)}", {})
    commit(repo.bare.folder, files(count))
    repo.labels.update(LABELS)
    return repo


def will_build(world: World, about: str = "") -> None:
    lines = (CHANGE, replies.run("python -m unittest"), replies.finish("Add slugify"))
    world.script.will(replies.BUILDER, *lines, about=about)
