"""The extras, dependency groups, requirement files and packages that a Python check needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import relpath

from guardrails.ci.runners.python import hatch_env
from guardrails.ci.shell import ShellCall, option_values, positional
from guardrails.ci.tree import join, strings, table
from pipeline.profile.ecosystems.base import Found, Project

_NAMES = {
    "test": ("test", "tests", "testing"),
    "lint": ("lint", "linting", "style"),
    "typecheck": ("typing", "types", "typecheck", "mypy"),
}
_FILES = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "requirements.{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
_PACKAGE = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?: ?[<>=~!]=? ?[\w.*]+,?)*")
_NOT_FOR_CHECKS = re.compile(
    r"(?:pip|uv|tox|nox|poetry|pdm|hatch|pipenv|pre.commit|prek|codecov|coveralls|twine)\b(?!ling)"
)
_INSTALLERS = ("pip", "pip3", "uv", "poetry")
_OPTIONS_WITH_VALUES = (
    "-r --requirement -c --constraint -e --group --extra --python -p -f -i --resolution "
    "--no-binary --only-binary --upgrade-strategy"
)


@dataclass(frozen=True)
class Needs:
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    files: Sequence[str] = ()
    packages: Sequence[str] = ()

    def arguments(self, is_application: bool = False) -> list[str]:
        """For `uv pip install`. An application's extras are installed without itself."""
        words = []
        if self.extras and is_application:
            words += ["-r", "pyproject.toml", *(f"--extra={name}" for name in self.extras)]
        elif self.extras:
            words += ["-e", f".[{','.join(self.extras)}]"]
        for group in self.groups:
            words += ["--group", group]
        for file in self.files:
            words += ["-r", file]
        return [*words, *self.packages]


def needs_of(project: Project, found: Found) -> Needs:
    """What the repository installs for the check, or else what it lists under a telling name."""
    stated = stated_needs(project, found)
    return stated if stated.arguments() else conventional_needs(project, found.check.kind)


def stated_needs(project: Project, found: Found) -> Needs:
    words: list[str] = []
    files = []
    packages = []
    for call in found.installs:
        if call.program in _INSTALLERS:
            words += call.words
            files += _files(call, project)
            packages += _packages(call, project)
        else:
            words += call.launcher
    for call in found.installs:
        packages += filter(_is_for_checks, option_values(list(call.launcher), "--with"))

    extras, groups = _declared(project)
    if "--all-extras" not in words:
        asked = re.findall(r"(?<!\S)\.\[(.*?)\]", " ".join(words))
        asked += option_values(words, "--extra", "--extras", "-E")
        names = re.findall(r"[\w.-]+", ",".join(asked))
        extras = [name for name in extras if name in names]
    if "--all-groups" not in words:
        names = option_values(words, "--group", "--only-group")
        groups = [name for name in groups if name in names]
    return Needs(extras, groups, list(dict.fromkeys(files)), list(dict.fromkeys(packages)))


def conventional_needs(project: Project, kind: str) -> Needs:
    """The extras, groups and file that are named for this kind of check, or else for `dev`."""
    extras, groups = _declared(project)
    for names in (_NAMES.get(kind, ()), ("dev",)):
        files: list[str] = []
        for name in names:
            files += filter(project.has, [form.format(name) for form in _FILES])
        needs = Needs(
            extras=[name for name in extras if name in names],
            groups=[name for name in groups if name in names],
            files=files[:1],
        )
        if needs.arguments():
            return needs
    return _hatch_needs(project, kind)


def _hatch_needs(project: Project, kind: str) -> Needs:
    """Those of Hatch's environment for this kind of check, or else of its default one."""
    for name in (*_NAMES.get(kind, ()), f"hatch-{kind}", "default"):
        env = hatch_env(project.tree, project.folder, name)
        packages = strings(env, "dependencies") + strings(env, "extra-dependencies")
        needs = Needs(strings(env, "features"), packages=list(filter(_is_for_checks, packages)))
        if needs.arguments():
            return needs
    return Needs()


def _declared(project: Project) -> tuple[list[str], list[str]]:
    """The project's extras, and its dependency groups."""
    pyproject = project.tree.toml(join(project.folder, "pyproject.toml"))
    setup_cfg = project.tree.ini(join(project.folder, "setup.cfg"))
    extras = [
        *table(pyproject, "project", "optional-dependencies"),
        *table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
        *table(pyproject, "tool", "poetry", "extras"),
        *table(setup_cfg, "options.extras_require"),
    ]
    script = project.text("setup.py")
    if "extras_require" in script:
        extras += re.findall(r"""["']([\w-]+)["']\]?\s*[:=]""", script)
    return list(dict.fromkeys(extras)), list(table(pyproject, "dependency-groups"))


def _files(call: ShellCall, project: Project) -> list[str]:
    """The requirement files that a call installs, from the project's folder."""
    names = call.values("-r", "--requirement")
    names += [word[2:] for word in call.arguments if re.match(r"-r.", word)]
    if call.line.startswith("uv pip sync"):
        names += positional(call.arguments)
    paths = [join(call.cwd, name) for name in names]
    return [
        relpath(f"/{path}", f"/{project.folder}")
        for path in paths
        if path in project.tree and path.endswith((".txt", ".in"))
    ]


def _packages(call: ShellCall, project: Project) -> list[str]:
    """The packages that a call of pip names. A folder of the repository is installed in place."""
    if not re.match(r"(?:uv )?pip3? install", call.line):
        return []
    arguments = call.words[call.words.index("install") + 1 :]
    packages = []
    for word in positional(arguments, *_OPTIONS_WITH_VALUES.split()) + call.values("-e"):
        path, bracket, extras = word.partition("[")
        folder = join(call.cwd, path)
        if project.tree.first(folder, "pyproject.toml", "setup.py"):
            if folder != project.folder:
                relative = relpath(f"/{folder}", f"/{project.folder}")
                packages.append(f"--editable=./{relative}{bracket}{extras}")
        elif folder not in project.tree and not word.endswith((".whl", ".gz")):
            packages += filter(_is_for_checks, [word])
    return packages


def _is_for_checks(package: str) -> bool:
    return bool(_PACKAGE.fullmatch(package)) and not _NOT_FOR_CHECKS.match(package)
