"""Find a repository's projects, and know which files decide what they install."""

import re

from guardrails.ci.tree import RepoTree, folder_of, upwards
from pipeline.profile.ecosystems.base import Project
from pipeline.profile.ecosystems.compiled import Go, Gradle, Maven, Rust
from pipeline.profile.ecosystems.node import Node
from pipeline.profile.ecosystems.python import Python
from pipeline.profile.ecosystems.ruby import Ruby

_ECOSYSTEMS: dict[str, tuple[type[Project], tuple[str, ...]]] = {
    "python": (Python, ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt")),
    "node": (Node, ("package.json",)),
    "go": (Go, ("go.mod",)),
    "rust": (Rust, ("Cargo.toml",)),
    "maven": (Maven, ("pom.xml",)),
    "gradle": (
        Gradle,
        ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"),
    ),
    "ruby": (Ruby, ("Gemfile",)),
}
_MANIFEST = re.compile(
    r"""(?:^|/)(?:
        pyproject\.toml | setup\.(?:py|cfg) | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | Pipfile(?:\.lock)?
        | requirements/[^/]+\.(?:txt|in) | (?:uv|poetry|pdm)\.lock | uv\.toml
        | package(?:-lock)?\.json | npm-shrinkwrap\.json | pnpm-(?:lock|workspace)\.yaml | yarn\.lock | bun\.lockb?
        | \.npmrc | \.yarnrc(?:\.yml)? | go\.(?:mod|sum|work|work\.sum) | Cargo\.(?:toml|lock) | pom\.xml
        | (?:build|settings)\.gradle(?:\.kts)? | gradle(?:-wrapper)?\.properties | gradle\.lockfile
        | [^/]+\.versions\.toml | Gemfile(?:\.lock)? | [^/]+\.gemspec
    )$""",
    re.VERBOSE,
)
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:\.[^/]+|_?(?:examples?|samples?|demos?|docs?|website|site|tests?|testing|testdata|e2e|fuzz|scripts|tools"
    r"|bench\w*|templates?|vendor|third.party|node_modules|playgrounds?)|[^/]*fixtures?[^/]*)(?:/|$)"
)


def is_manifest(path: str) -> bool:
    """Whether a change to this file can change what set-up installs."""
    return bool(_MANIFEST.search(path))


def is_incidental(folder: str) -> bool:
    """Examples, fixtures and the like."""
    return bool(_NOT_THE_PRODUCT.search(folder))


def project_at(tree: RepoTree, ecosystem: str, folder: str) -> Project | None:
    """The project that a command run in `folder` belongs to. Python and Node can do without a manifest."""
    kind, manifests = _ECOSYSTEMS[ecosystem]
    around = [
        kind(tree, at, path) for at in upwards(folder) if (path := tree.first(at, *manifests))
    ]
    if not around:
        return kind(tree, ".", "") if ecosystem in ("python", "node") else None
    return next(
        (project for project in reversed(around) if project.holds(around[0].folder)), around[0]
    )


def projects(tree: RepoTree) -> list[tuple[str, Project]]:
    folders = sorted(
        {folder_of(path) for path in tree.paths if path.count("/") <= 3 and is_manifest(path)}
        | {"."}
    )
    return [
        (ecosystem, project)
        for folder in folders
        if not is_incidental(folder)
        for ecosystem in _ECOSYSTEMS
        if (project := project_at(tree, ecosystem, folder)) and project.folder == folder
    ]
