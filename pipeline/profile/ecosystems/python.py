"""Python. Set-up fills the one environment that is already active."""

import re
import shlex
from functools import cached_property

from guardrails.ci.runners import pre_commit, tox
from guardrails.ci.tree import Fields, dig, join, string, strings, table
from pipeline.profile import libraries, runtimes
from pipeline.profile.checks import CheckCommand
from pipeline.profile.ecosystems import python_tests
from pipeline.profile.ecosystems.base import Found, Project
from pipeline.profile.ecosystems.python_needs import (
    Needs,
    conventional_needs,
    needs_of,
    stated_needs,
)

_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_TOX_ENVIRONMENTS = {
    "lint": ("lint", "style", "flake8"),
    "typecheck": ("typing", "typecheck", "type", "types", "mypy"),
}
# Each tool's command, with the files that configure it beside a section of its name.
_CONFIGURED = {
    "lint": {
        "ruff check .": ("ruff.toml", ".ruff.toml"),
        "black --check .": (),
        "flake8": (".flake8",),
    },
    "typecheck": {"mypy .": ("mypy.ini", ".mypy.ini"), "pyright": ("pyrightconfig.json",)},
}
_OTHER_INSTALLERS = {
    "pdm.lock": "uvx pdm install --group :all",
    "Pipfile": "uvx pipenv install --dev",
}
_FETCH_BY_NAME = (("uvx",), ("uv", "tool", "run"), ("pipx", "run"))
_NOT_CODE = re.compile(r"tests?|docs?|examples?|scripts|tools|benchmarks?|ci|bin")


class Python(Project):
    runtime = runtimes.PYTHON

    @property
    def _pyproject(self) -> Fields:
        return self.tree.toml(join(self.folder, "pyproject.toml"))

    @property
    def _is_package(self) -> bool:
        return self.has("setup.py") or bool({"project", "build-system"} & set(self._pyproject))

    @cached_property
    def _is_application(self) -> bool:
        """Whether it only lists its dependencies, in a layout that no build could make sense of."""
        settings = self._pyproject
        if "project" not in settings or "build-system" in settings or self.has("setup.py"):
            return False
        paths = self.tree.under(self.folder)
        folders = {path.partition("/")[0] for path in paths if "/" in path}
        code = {name for name in folders if name.isidentifier() and not _NOT_CODE.fullmatch(name)}
        return len(code) > 1 and "src" not in code and not dig(settings, "tool", "setuptools")

    @property
    def _is_workspace(self) -> bool:
        return bool(dig(self._pyproject, "tool", "uv", "workspace"))

    @property
    def _poetry_dependencies(self) -> Fields:
        return table(self._pyproject, "tool", "poetry", "dependencies")

    @cached_property
    def _has_dependencies(self) -> bool:
        project = table(self._pyproject, "project")
        if project.get("dependencies") or "dependencies" in strings(project, "dynamic"):
            return True
        if set(self._poetry_dependencies) - {"python"}:
            return True
        if re.search(r"(?m)^\s*[^#\s]", self.text("requirements.txt", "Pipfile")):
            return True
        setuptools = self.text("setup.py", "setup.cfg")
        if re.search(r"install_requires(?!\s*=\s*\[\s*\])|ext_modules", setuptools):
            return True
        return bool(conventional_needs(self, "test").arguments())

    def holds(self, folder: str) -> bool:
        is_only_a_list = not self.tree.first(folder, "pyproject.toml", "setup.py")
        return self._is_workspace or (self._is_package and is_only_a_list)

    def stated(self, kind: str) -> list[str]:
        if kind == "test":
            return ["tox", "nox"]
        named = tox.settings(self.tree, self.folder)[2]
        commands = [f"tox -e {name}" for name in _TOX_ENVIRONMENTS.get(kind, ()) if name in named]
        if kind in _TOX_ENVIRONMENTS and self.has(pre_commit.CONFIG):
            commands.append("pre-commit run")
        return [*commands, "\n".join(self._configured(kind))]

    def _configured(self, kind: str) -> list[str]:
        if not self._has_dependencies:
            return []  # Settings for a tool are no reason to give a project its first set-up step.
        sections = re.findall(r"(?m)^\[(?:tool\.)?(\w+)", self.text(*_SETTINGS))
        return [
            command
            for command, files in _CONFIGURED.get(kind, {}).items()
            if command.split()[0] in sections or self.has(*files)
        ]

    def usual(self, kind: str) -> list[str]:
        return ["\n".join(python_tests.commands(self))] if kind == "test" else []

    def runtime_specs(self, stated: str) -> list[str]:
        declared = runtimes.from_npm_range(self._required_python())
        ranges = dict.fromkeys(filter(None, [stated, declared]))
        return [f"python {versions}" for versions in ranges]

    def _required_python(self) -> str:
        in_setuptools = re.search(
            r"""python_requires\s*=\s*["']?([<>=!~][^"'\n]*)""", self.text("setup.py", "setup.cfg")
        )
        pipfile = self.tree.toml(join(self.folder, "Pipfile"))
        return (
            string(self._pyproject, "project", "requires-python")
            or string(self._poetry_dependencies, "python")
            or string(pipfile, "requires", "python_version")
            or (in_setuptools[1] if in_setuptools else "")
        )

    def native_packages(self, found: list[Found]) -> list[str]:
        files = ["requirements.txt", "Pipfile", *_MANIFESTS]
        named: list[str] = []
        for one in found:
            needs = needs_of(self, one)
            files += needs.files
            named += needs.packages
        packages = libraries.for_python_requirements("\n".join([self.text(*files), *named]))
        uv = runtimes.from_npm_range(string(self._pyproject, "tool", "uv", "required-version"))
        if "<" in uv or "*" in uv:  # Frankie's own is recent, which is all that most ask.
            packages.append(f"uv {uv}")
        return packages

    def offline(self, check: CheckCommand) -> str:
        command = re.sub(r"^python3\.\d+ ", "python ", check.command)
        if command == "mypy .":
            return self._mypy()
        if check.kind != "test":
            return command
        if self._is_application and not command.startswith("python"):
            return f"PYTHONPATH=. {command}"
        is_installed = self._is_package and (self._has_dependencies or not _is_unittest(check))
        if not is_installed and self._has_src():
            return f"PYTHONPATH=src {command}"
        return command

    def _mypy(self) -> str:
        """Mypy's command, with a folder unless its settings name the files."""
        sections = [table(self._pyproject, "tool", "mypy")]
        for name in ("mypy.ini", "setup.cfg"):
            sections.append(table(self.tree.ini(join(self.folder, name)), "mypy"))
        if any("files" in section or "packages" in section for section in sections):
            return "mypy"
        return "mypy src" if self._has_src() else "mypy ."

    def _has_src(self) -> bool:
        return any(path.endswith(".py") for path in self.tree.under(join(self.folder, "src")))

    def set_up(self, found: list[Found]) -> list[str]:
        """One step for each check, as their pins may disagree. The tests' come last and win."""
        wanted = [one for one in found if self._needs_packages(one)]
        wanted.sort(key=lambda one: one.check.kind == "test")
        needs = [needs_of(self, one) for one in wanted]
        imports_the_code = any(one.check.kind != "lint" or one.check.reached.task for one in wanted)
        if self.manifest and imports_the_code:
            steps = self._install(needs)
        else:
            steps = [_pip(one.arguments()) for one in needs]
        steps.append(_pip(self._tools(wanted)))
        return [step for step in steps if step]

    def _needs_packages(self, found: Found) -> bool:
        if self._has_dependencies or not _is_unittest(found.check):
            return True
        return bool(stated_needs(self, found).arguments())

    def _install(self, needs: list[Needs]) -> list[str]:
        """The steps that install the project, with the installer that its files call for."""
        extras: set[str] = set()
        groups: set[str] = set()
        for one in needs:
            extras.update(one.extras)
            groups.update(one.groups)
        installer = self._locked_install(sorted(extras), sorted(groups))
        if installer:
            others = [Needs(files=one.files, packages=one.packages) for one in needs]
            return [installer, *(_pip(one.arguments()) for one in others)]
        steps = [_pip(one.arguments(self._is_application)) for one in needs]
        if not extras:  # Else it has been installed with them.
            steps.append(_pip(self._itself()))
        return steps

    def _locked_install(self, extras: list[str], groups: list[str]) -> str:
        if self.has("uv.lock") or self._is_workspace:
            words = ['uv sync --inexact --all-packages --python "$VIRTUAL_ENV"']
            words += [f"--extra {name}" for name in extras]
            words += [f"--group {name}" for name in groups]
            return " ".join(words)
        if self.has("poetry.lock") or self._poetry_dependencies:
            words = ["uvx poetry install --all-groups"]
            words += [f"--extras {name}" for name in extras]
            return " ".join(words)
        for file, command in _OTHER_INSTALLERS.items():
            if self.has(file):
                return command
        return ""

    def _itself(self) -> list[str]:
        if self._is_application:
            return ["-r", "pyproject.toml"]
        if self._is_package:
            return ["-e", "."]
        return ["-r", "requirements.txt"] if self.has("requirements.txt") else []

    def _tools(self, found: list[Found]) -> list[str]:
        """The checks' own programs. One that is already installed stays at its version."""
        names = set()
        command_lines = []
        for one in found:
            for tool, call in one.check.tools:
                if tool.ecosystem != "python":
                    continue
                command_lines.append(call.line)
                if tool.known or call.launcher in _FETCH_BY_NAME:
                    names.add(tool.program)
                if "coverage" in " ".join(call.launcher):
                    names.add("coverage")
        if "pytest" in names:
            names |= python_tests.pytest_plugins(self, command_lines)
        tools = sorted(names - {"unittest", "python"})
        if "build" in names:
            tools += strings(self._pyproject, "build-system", "requires") or ["setuptools"]
        return tools


def _is_unittest(check: CheckCommand) -> bool:
    return {tool.program for tool, _ in check.tools} == {"unittest"}


def _pip(arguments: list[str]) -> str:
    return f"uv pip install {shlex.join(arguments)}" if arguments else ""
