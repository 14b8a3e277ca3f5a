"""The extras, dependency groups, requirement files and packages that a Python check needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import relpath

from guardrails.ci.shell import ShellCall, option_values, positional
from guardrails.ci.tree import join, table
from pipeline.profile.ecosystems.base import Found, Project

_NAMES = {
    "test": ("test", "tests", "testing"),
    "lint": ("lint", "linting", "style"),
    "typecheck": ("typing", "types", "typecheck", "mypy"),
}
_FILES = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)
_PACKAGE = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?: ?[<>=~!]=? ?[\w.*]+,?)*")
_NOT_FOR_CHECKS = re.compile(
    r"(?:pip|uv|tox|nox|poetry|pdm|hatch|pipenv|pre.commit|prek|codecov|coveralls|twine)\b(?!ling)"
)
_INSTALLERS = ("pip", "pip3", "uv", "poetry")
_OPTIONS_WITH_VALUES = (
    *(
        "-r",
        "--requirement",
        "-c",
        "--constraint",
        "--group",
        "--extra",
        "--python",
        "-p",
        "-f",
        "-i",
    ),
    *("--resolution", "--no-binary", "--only-binary", "--upgrade-strategy"),
)


@dataclass(frozen=True)
class Needs:
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    files: Sequence[str] = ()
    packages: Sequence[str] = ()

    def arguments(self) -> list[str]:
        itself = ["-e", f".[{','.join(self.extras)}]"] if self.extras else []
        groups = [word for group in self.groups for word in ("--group", group)]
        return [
            *itself,
            *groups,
            *(word for file in self.files for word in ("-r", file)),
            *self.packages,
        ]


def needs_of(project: Project, found: Found) -> Needs:
    """What the repository installs for the check, or else what it lists under a telling name."""
    stated = stated_needs(project, found)
    return stated if stated.arguments() else conventional_needs(project, found.check.kind)


def stated_needs(project: Project, found: Found) -> Needs:
    installs = [call for call in found.installs if call.program in _INSTALLERS]
    words = [
        word
        for call in found.installs
        for word in (call.words if call in installs else call.launcher)
    ]
    extras, groups = _declared(project)
    asked = ",".join(
        [
            *re.findall(r"(?<!\S)\.\[(.*?)\]", " ".join(words)),
            *option_values(words, "--extra", "--extras", "-E"),
        ]
    )
    return Needs(
        [
            name
            for name in extras
            if name in re.findall(r"[\w.-]+", asked) or "--all-extras" in words
        ],
        [
            name
            for name in groups
            if name in option_values(words, "--group", "--only-group") or "--all-groups" in words
        ],
        list(dict.fromkeys(file for call in installs for file in _files(call, project))),
        list(
            dict.fromkeys(
                [*(name for call in installs for name in _packages(call, project)), *_added(found)]
            )
        ),
    )


def conventional_needs(project: Project, kind: str) -> Needs:
    extras, groups = _declared(project)
    for names in (_NAMES.get(kind, ()), ("dev",)):
        files = [
            file for name in names for form in _FILES if project.has(file := form.format(name))
        ]
        needs = Needs(
            [name for name in extras if name in names],
            [name for name in groups if name in names],
            files[:1],
        )
        if needs.arguments():
            return needs
    return Needs()


def _declared(project: Project) -> tuple[list[str], list[str]]:
    pyproject = project.tree.toml(join(project.folder, "pyproject.toml"))
    extras = [
        *table(pyproject, "project", "optional-dependencies"),
        *table(pyproject, "tool", "poetry", "extras"),
    ]
    extras += table(project.tree.ini(join(project.folder, "setup.cfg")), "options.extras_require")
    if "extras_require" in (script := project.text("setup.py")):
        extras += re.findall(r"""["']([\w-]+)["']\]?\s*[:=]""", script)
    return list(dict.fromkeys(extras)), list(table(pyproject, "dependency-groups"))


def _files(call: ShellCall, project: Project) -> list[str]:
    attached = [word[2:] for word in call.arguments if re.match(r"-r.", word)]
    paths = [join(call.cwd, name) for name in call.values("-r", "--requirement") + attached]
    return [
        relpath(f"/{path}", f"/{project.folder}")
        for path in paths
        if path in project.tree and path.endswith((".txt", ".in"))
    ]


def _packages(call: ShellCall, project: Project) -> list[str]:
    if not re.match(r"(?:uv )?pip3? install", call.line):
        return []
    words = positional(call.words[call.words.index("install") + 1 :], *_OPTIONS_WITH_VALUES, "-e")
    named = [word for word in words if _PACKAGE.fullmatch(word) and not _NOT_FOR_CHECKS.match(word)]
    return [
        word
        for word in named
        if join(call.cwd, word) not in project.tree and not word.endswith((".whl", ".gz"))
    ]


def _added(found: Found) -> list[str]:
    names = [
        name for call in found.installs for name in option_values(list(call.launcher), "--with")
    ]
    return [name for name in names if _PACKAGE.fullmatch(name) and not _NOT_FOR_CHECKS.match(name)]
