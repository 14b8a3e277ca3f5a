"""The versions of languages that a repository asks for, as conda specs.

A version file has the first word, then CI, then the dev container. A manifest's range holds too.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from guardrails.ci.expressions import fill
from guardrails.ci.tree import Fields, RepoTree, join, string, strings, table, upwards
from guardrails.ci.workflows import CiJob, pull_request_legs

_Version = tuple[int, ...]
_Span = tuple[_Version, _Version]  # The lowest and the highest release line.

_NODE_LTS = {"hydrogen": "18", "iron": "20", "jod": "22", "krypton": "24", "*": "24"}
_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml", ".mise/config.toml")


@dataclass(frozen=True)
class Runtime:
    package: str  # On conda-forge.
    names: tuple[str, ...]  # In CI's `NAME-version`, in images, and in mise and asdf.
    files: tuple[str, ...]  # That hold a version and nothing else.
    digits: int  # How many parts of a version make a release line, whose newest patch will do.


PYTHON = Runtime("python", ("python",), (".python-version", "runtime.txt"), 2)
NODE = Runtime("nodejs", ("node", "nodejs"), (".nvmrc", ".node-version"), 1)
GO = Runtime("go", ("go", "golang"), (".go-version",), 2)
RUST = Runtime("rust", ("rust",), ("rust-toolchain", "rust-toolchain.toml"), 2)
JAVA = Runtime("openjdk", ("java",), (".java-version",), 1)
RUBY = Runtime("ruby", ("ruby",), (".ruby-version",), 2)


def stated_range(
    runtime: Runtime, tree: RepoTree, folder: str, jobs: Sequence[Sequence[CiJob]], dev: Fields
) -> str:
    """The range that the repository's version files, CI or dev container give, if any.

    `jobs` has the legs of each job whose checks will be run, those of the tests first.
    """
    span = _span(runtime, list(_in_version_files(runtime, tree, folder))[:1])
    span = span or _shared_span(runtime, tree, jobs)
    span = span or _span(runtime, list(_in_dev_container(runtime, dev)))
    if not span:
        return ""
    lowest, highest = span
    if lowest == highest:
        return f"{_dotted(lowest)}.*"
    return f">={_dotted(lowest)},<{_dotted(_next(highest))}"


def up_to_pinned_node(spec: str, tree: RepoTree) -> str:
    """`nodejs 22.*` as `nodejs >=22,<22.18` if the repository names 22.17. Any other spec stays.

    Node's minor releases bring features, such as its own reading of TypeScript, that break tools.
    """
    versions = list(_in_version_files(NODE, tree, "."))
    for leg in pull_request_legs(tree):
        versions += _in_job(NODE, tree, leg)
    for version in versions:
        pinned = re.match(r"v?(\d{1,4})\.(\d{1,4})\b", version)
        if pinned and spec == f"{NODE.package} {pinned[1]}.*":
            return f"{NODE.package} >={pinned[1]},<{pinned[1]}.{int(pinned[2]) + 1}"
    return spec


def from_npm_range(text: str) -> str:
    """A range of npm or Poetry, such as `^20.19 || >=22`, in conda's form. Empty if it is any."""
    alternatives = []
    for alternative in re.split(r"\|\|?", text[:200]):
        alternative = re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", alternative)
        bounds = re.findall(r"([<>=!^~]*) *v?(\d+(?:\.\d+)*)", alternative)
        if not bounds:
            return ""
        clauses = [_clause(operator, _numbers(version)) for operator, version in bounds]
        alternatives.append(",".join(clauses))
    return "|".join(alternatives)


def _clause(operator: str, version: _Version) -> str:
    written = _dotted(version)
    match operator:
        case ">=" | "<" | ">":
            return f"{operator}{written}"
        case "<=":
            return f"<{_dotted(_next(version))}"
        case "!=":
            return f"!={written}.*"
        case "^":
            return f">={written},<{version[0] + 1}"
        case "~":
            return f">={written},<{_dotted(_next(version[:2]))}"
        case "~=":
            return f">={written},<{_dotted(_next(version[:-1] or version))}"
    return f"{written}.*"


def _in_version_files(runtime: Runtime, tree: RepoTree, folder: str) -> Iterator[str]:
    for parent in upwards(folder):
        for name in (*runtime.files, ".tool-versions", *_MISE_FILES):
            yield from _in_file(runtime, tree, join(parent, name))


def _in_file(runtime: Runtime, tree: RepoTree, path: str) -> list[str]:
    if path not in tree:
        return []
    text = re.sub(r"#.*", "", tree.text(path))
    if path.endswith(".tool-versions"):
        return re.findall(rf"(?m)^(?:{'|'.join(runtime.names)}) +(\S+)", text)
    if path.endswith(_MISE_FILES):
        tools = table(tree.toml(path), "tools")
        versions = []
        for name in runtime.names:
            versions += strings(tools, name) + strings(tools, name, "version")
        return versions
    if "[toolchain]" in text:
        return strings(tree.toml(path), "toolchain", "channel")
    if path.endswith((".toml", ".json", ".mod")):  # A manifest, whose range is read elsewhere.
        return []
    return text.split()[:1]


def _shared_span(runtime: Runtime, tree: RepoTree, jobs: Sequence[Sequence[CiJob]]) -> _Span | None:
    """The versions of the first job that names any.

    Node's linters and bundlers often need a newer one than the tests do, so there the later jobs
    narrow it further.
    """
    shared = None
    for legs in jobs:
        versions: list[str] = []
        for leg in legs:
            versions += _in_job(runtime, tree, leg)
        span = _span(runtime, versions)
        if span and shared:
            overlap = (max(span[0], shared[0]), min(span[1], shared[1]))
            span = overlap if overlap[0] <= overlap[1] else shared
        shared = span or shared
        if shared and runtime is not NODE:
            break
    return shared


def _in_job(runtime: Runtime, tree: RepoTree, job: CiJob) -> Iterator[str]:
    image = string(job.definition, "container") or string(job.definition, "container", "image")
    yield from _in_image(runtime, fill(image, job.context))
    name = runtime.names[0]
    for step in job.steps:
        if step.control.may_run:
            yield from step.inputs.get(f"{name}-version", "").split()
            chosen, _, version = step.inputs.get("runtime", "").partition("@")  # Of pnpm/setup.
            if chosen == name:
                yield version
            file = step.inputs.get(f"{name}-version-file", "")
            yield from _in_file(runtime, tree, join(".", file))


def _in_dev_container(runtime: Runtime, dev: Fields) -> Iterator[str]:
    for feature, options in table(dev, "features").items():
        if feature.rpartition("/")[2].partition(":")[0] in runtime.names:
            yield from strings(options, "version")
    # Their tags start with the image's own version, as in `python:1-3.12-bookworm`.
    yield from _in_image(runtime, re.sub(r":\d-(?=\d)", ":", string(dev, "image")))


def _in_image(runtime: Runtime, image: str) -> list[str]:
    return re.findall(rf"(?:^|[/-])(?:{'|'.join(runtime.names)}):(\d[\d.]*)", image)


def _span(runtime: Runtime, versions: list[str]) -> _Span | None:
    lines = []
    for version in versions:
        line = _release_line(runtime, version)
        if len(line) == runtime.digits:
            lines.append(line)
    return (min(lines), max(lines)) if lines else None


def _release_line(runtime: Runtime, version: str) -> _Version:
    """Such as (3, 12) for `3.12.4`. Empty for a preview, another implementation or `latest`."""
    if runtime is NODE and version.startswith("lts"):
        version = _NODE_LTS.get(version.removeprefix("lts").strip("/").lower(), _NODE_LTS["*"])
    found = re.fullmatch(
        r"(?:v|(?:python|ruby|temurin|openjdk)-)?(\d{1,4}(?:\.\d{1,4})*)[.x*]*", version
    )
    if not found:
        return ()
    numbers = _numbers(found[1])
    if runtime is JAVA and numbers[0] == 1:  # Java 8 was also called 1.8.
        numbers = numbers[1:]
    return numbers[: runtime.digits]


def _numbers(version: str) -> _Version:
    return tuple(int(part) for part in version.split("."))


def _dotted(version: _Version) -> str:
    return ".".join(map(str, version))


def _next(version: _Version) -> _Version:
    return (*version[:-1], version[-1] + 1)
