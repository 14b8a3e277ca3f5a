"""A case on disk: what the agent is shown, and what is kept from it."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Literal

import yaml
from pydantic import Field

from pipeline.errors import UserError
from pipeline.repo_settings import Commands
from pipeline.run import State
from pipeline.text.documents import FileModel, read_yaml

BUNDLED = Path(__file__).parent.with_name("cases")
ABOUT = "case.yml"
SPEC = "spec.md"
SCRIPT = "script.yml"
IMPORTED = "imported"  # The kind of a case that was made from a benchmark's task.

FILE = "100644"
EXECUTABLE = "100755"
LINK = "120000"

Layer = Literal["seed", "pr", "main", "solution", "grader"]


class CaseReview(FileModel):
    text: str = Field(min_length=1)
    path: str = Field(
        "", description="The file to comment on. Without it, the text is a review's body."
    )


class About(FileModel):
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
    reviews: tuple[CaseReview, ...] = Field(
        (), description="Posted one at a time, each when the pull request is READY."
    )
    grader: Commands = Field(
        None, description="By default, the seed's own build and test commands."
    )
    date: int = Field(1_700_000_000, ge=0, description="When the seed was committed, in Unix time.")
    tag: str = Field("", pattern=r"^\S*$", description="For a version that comes from git.")
    test_files: tuple[str, ...] = Field((), description="The only test files that the grade runs.")
    deleted: tuple[str, ...] = Field((), description="The files that the solution deletes.")
    unstable: tuple[str, ...] = Field((), description="Tests that the grade leaves out.")
    fail_to_pass: tuple[str, ...] = Field(
        (), description="For the reader: what failed before a mined commit."
    )


@dataclass(frozen=True)
class CaseFile:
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
    def is_imported(self) -> bool:
        return self.about.kind == IMPORTED

    @property
    def expect(self) -> State:
        return State(self.about.expect)

    def layer(self, name: Layer) -> dict[str, CaseFile]:
        return dict(_entries(self.folder / name))

    def digest(self) -> str:
        """A hash that changes with anything that could change a grade."""
        layers = [(path, file.content) for path, file in _entries(self.folder) if "/" in path]
        everything = (self.about.model_dump(exclude_defaults=True), self.spec, layers)
        return hashlib.sha256(repr(everything).encode()).hexdigest()[:16]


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
    """The cases in `folder`, or the one that it is, whose names match any of `patterns`."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder of cases.")
    if (folder / ABOUT).exists():
        found = [folder.resolve()]
    else:
        found = sorted(filter(_is_case, folder.iterdir()))
    if not found:
        raise UserError(f"{folder} holds no case. A case is a folder with a {ABOUT}.")

    chosen: set[Path] = set()
    for pattern in patterns or ["*"]:
        matches = {case for case in found if fnmatch(case.name, pattern)}
        if not matches:
            names = ", ".join(case.name for case in found)
            raise UserError(f"No case matches {pattern!r}. The cases are: {names}.")
        chosen |= matches
    return [load_case(case) for case in sorted(chosen)]


def write_layer(folder: Path, files: Mapping[str, CaseFile]) -> None:
    """Write one of a case's folders. No path may lead out of it, not even through a link."""
    folder.mkdir(parents=True)
    for name, file in files.items():
        path = folder / name
        has_special_part = bool({"..", ".git", "/"} & set(PurePosixPath(name).parts))
        if has_special_part or not path.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"it holds a path that cannot be written safely: {name!r}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.mode == LINK:
            path.symlink_to(os.fsdecode(file.content))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def write_description(folder: Path, about: About, spec: str) -> None:
    stated = about.model_dump(mode="json", exclude_defaults=True)
    (folder / ABOUT).write_text(yaml.safe_dump(stated, sort_keys=False), encoding="utf-8")
    (folder / SPEC).write_text(spec, encoding="utf-8")


def _is_case(folder: Path) -> bool:
    """Whether it has any part of a case. To pass over a broken one would shrink the suite."""
    if folder.name.startswith("."):
        return False
    return any((folder / part).exists() for part in (ABOUT, SPEC, "seed"))


def _entries(folder: Path, prefix: str = "") -> Iterator[tuple[str, CaseFile]]:
    """Each file under `folder` with its path. Links are never followed."""
    if not folder.is_dir():
        return
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if path.name in (".git", "__pycache__"):  # Installers compile the bundled cases.
            continue
        if path.is_symlink():
            yield name, CaseFile(LINK, os.fsencode(path.readlink()))
        elif path.is_dir():
            yield from _entries(path, f"{name}/")
        elif path.is_file():
            mode = EXECUTABLE if path.stat().st_mode & 0o100 else FILE
            yield name, CaseFile(mode, path.read_bytes())
