"""A case on disk: what the agent is shown, and what is kept from it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from pydantic import Field

from pipeline.errors import UserError
from pipeline.repo_settings import Commands
from pipeline.run import State
from pipeline.text.documents import Document, read_yaml

BUNDLED = Path(__file__).parent.with_name("cases")
ABOUT, SPEC, SCRIPT = "case.yml", "spec.md", "script.yml"
FILE, EXECUTABLE, LINK = "100644", "100755", "120000"

Layer = Literal["seed", "pr", "main", "solution", "grader"]


class Review(Document):
    text: str = Field(min_length=1)
    path: str = Field(
        "", description="The file to comment on. Without it, the text is a review's body."
    )


class About(Document):
    title: str = Field(min_length=1)
    kind: str = "feature"
    origin: str = ""
    expect: Literal["READY FOR 1ST HUMAN REVIEW", "NEEDS HUMAN", "SPEC INCOMPLETE"] = (
        "READY FOR 1ST HUMAN REVIEW"
    )
    repo: str = Field("team/project", pattern=r"^[\w.-]+/[\w.-]+$")
    ci: bool = Field(
        True,
        description="False if the workflows need a network: a job that does nothing stands in.",
    )
    reviews: tuple[Review, ...] = Field(
        (), description="Posted one at a time, each when the pull request is READY."
    )
    grader: Commands = Field(
        None, description="By default, the seed's own build and test commands."
    )
    deleted: tuple[str, ...] = Field((), description="The files that the solution deletes.")
    unstable: tuple[str, ...] = Field((), description="Tests that the grade leaves out.")
    fail_to_pass: tuple[str, ...] = Field(
        (), description="For the reader: what failed before a mined commit."
    )


@dataclass(frozen=True)
class Entry:
    mode: str
    content: bytes


@dataclass(frozen=True)
class Case:
    folder: Path
    about: About
    spec: str

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def expect(self) -> State:
        return State(self.about.expect)

    def layer(self, name: Layer) -> dict[str, Entry]:
        return dict(_entries(self.folder / name))

    def digest(self) -> str:
        """Changes with anything that could change a grade."""
        parts = [(path, entry.content) for path, entry in _entries(self.folder) if "/" in path]
        return hashlib.sha256(
            repr((self.about.model_dump(exclude_defaults=True), self.spec, parts)).encode()
        ).hexdigest()[:16]


def load_case(folder: Path) -> Case:
    try:
        about = read_yaml(About, (folder / ABOUT).read_bytes(), str(folder / ABOUT))
        spec = (folder / SPEC).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{folder / SPEC} is not UTF-8.") from error
    if not (folder / "seed").is_dir():
        raise UserError(
            f"The case {folder} has no folder seed, which holds the repository as it starts."
        )
    return Case(folder.absolute(), about, spec)


def load_suite(folder: Path = BUNDLED, patterns: Sequence[str] = ()) -> list[Case]:
    """`folder` holds cases, or is one."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder of cases.")
    found = (
        [folder.resolve()]
        if (folder / ABOUT).exists()
        else sorted(filter(_is_case, folder.iterdir()))
    )
    if not found:
        raise UserError(f"{folder} holds no case. A case is a folder with a {ABOUT}.")
    for pattern in patterns:
        if not any(fnmatch(case.name, pattern) for case in found):
            raise UserError(
                f"No case matches {pattern!r}. The cases are: {', '.join(case.name for case in found)}."
            )
    return [
        load_case(case)
        for case in found
        if any(fnmatch(case.name, one) for one in patterns or ["*"])
    ]


def _is_case(folder: Path) -> bool:
    """One that lacks a part is an error, as leaving it out would shrink the suite unnoticed."""
    return not folder.name.startswith(".") and any(
        (folder / part).exists() for part in (ABOUT, SPEC, "seed")
    )


def _entries(folder: Path, prefix: str = "") -> Iterator[tuple[str, Entry]]:
    """Links are never followed. Installers compile the bundled cases' Python files, hence `__pycache__`."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.name in (".git", "__pycache__"):
            continue
        if path.is_symlink():
            yield prefix + path.name, Entry(LINK, os.fsencode(path.readlink()))
        elif path.is_dir():
            yield from _entries(path, f"{prefix}{path.name}/")
        elif path.is_file():
            yield (
                prefix + path.name,
                Entry(EXECUTABLE if path.stat().st_mode & 0o100 else FILE, path.read_bytes()),
            )
