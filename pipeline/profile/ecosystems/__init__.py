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
        pyproject\.toml | setup\.(?:py|cfg) | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)
        | requirements/[^/]+\.(?:txt|in) | Pipfile(?:\.lock)? | (?:uv|poetry|pdm)\.lock | uv\.toml
        | package(?:-lock)?\.json | npm-shrinkwrap\.json | pnpm-(?:lock|workspace)\.yaml
        | yarn\.lock | bun\.lockb? | \.npmrc | \.yarnrc(?:\.yml)?
        | go\.(?:mod|sum|work|work\.sum) | Cargo\.(?:toml|lock) | pom\.xml
        | (?:build|settings)\.gradle(?:\.kts)? | gradle(?:-wrapper)?\.properties | gradle\.lockfile
        | [^/]+\.versions\.toml | Gemfile(?:\.lock)? | [^/]+\.gemspec
    )$""",
    re.VERBOSE,
)
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:\.[^/]+|_?(?:examples?|samples?|demos?|docs?|website|site|tests?|testing|testdata"
    r"|e2e|fuzz|scripts|tools|bench\w*|templates?|vendor|third.party|node_modules|playgrounds?)"
    r"|[^/]*fixtures?[^/]*)(?:/|$)"
)


def is_manifest(path: str) -> bool:
    """Whether a change to this file can change what set-up installs."""
    return bool(_MANIFEST.search(path))


def is_incidental(folder: str) -> bool:
    """Whether a folder holds examples, fixtures or the like, and not the product."""
    return bool(_NOT_THE_PRODUCT.search(folder))


def project_at(tree: RepoTree, ecosystem: str, folder: str) -> Project | None:
    """The project that a command run in `folder` belongs to: its own, or a workspace around it."""
    project_type, manifests = _ECOSYSTEMS[ecosystem]
    around = []
    for parent in upwards(folder):
        manifest = tree.first(parent, *manifests)
        if manifest:
            around.append(project_type(tree, parent, manifest))
    if not around:  # Python and Node can do without a manifest.
        return project_type(tree, ".", "") if ecosystem in ("python", "node") else None
    nearest = around[0]
    workspaces = [project for project in around if project.holds(nearest.folder)]
    return workspaces[-1] if workspaces else nearest


def projects(tree: RepoTree) -> list[tuple[str, Project]]:
    """Every project of the product, with the name of its ecosystem."""
    manifests = [path for path in tree.paths if path.count("/") <= 3 and is_manifest(path)]
    folders = {".", *map(folder_of, manifests)}
    found = []
    for folder in sorted(folders):
        if is_incidental(folder):
            continue
        for ecosystem in _ECOSYSTEMS:
            project = project_at(tree, ecosystem, folder)
            if project and project.folder == folder:
                found.append((ecosystem, project))
    return found
