"""Python. Set-up fills the one environment that is already active."""

import re
import shlex
from functools import cached_property

from guardrails.ci.runners import pre_commit, tox
from guardrails.ci.tree import Fields, dig, join, strings, table
from pipeline.profile.checks import Check
from pipeline.profile.ecosystems import python_tests
from pipeline.profile.ecosystems.base import Found, Project
from pipeline.profile.ecosystems.python_needs import (
    Needs,
    conventional_needs,
    needs_of,
    stated_needs,
)

_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_ENVIRONMENTS = {
    "lint": ("lint", "style", "flake8"),
    "typecheck": ("typing", "typecheck", "type", "types", "mypy"),
}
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
_VERSION_FROM_GIT = {
    r"setuptools.scm|hatch-vcs|flit.scm": "SETUPTOOLS_SCM_PRETEND_VERSION",
    r'source ?= ?"scm"': "PDM_BUILD_SCM_VERSION",
    r"uv-dynamic-versioning": "UV_DYNAMIC_VERSIONING_BYPASS",
    r"poetry-dynamic-versioning": "POETRY_DYNAMIC_VERSIONING_BYPASS",
}
_FETCH_BY_NAME = (("uvx",), ("uv", "tool", "run"), ("pipx", "run"))
_PLUGIN_BY_OPTION = {
    r"--cov\b": "pytest-cov",
    r"(?<!\S)-n ?(?:auto|\d)|--numprocesses": "pytest-xdist",
}


class Python(Project):
    @property
    def _pyproject(self) -> Fields:
        return self.tree.toml(join(self.folder, "pyproject.toml"))

    @property
    def _is_package(self) -> bool:
        return self.has("setup.py") or bool({"project", "build-system"} & set(self._pyproject))

    @property
    def _is_workspace(self) -> bool:
        return bool(dig(self._pyproject, "tool", "uv", "workspace"))

    @cached_property
    def _has_dependencies(self) -> bool:
        project = table(self._pyproject, "project")
        declared = project.get("dependencies") or "dependencies" in strings(project, "dynamic")
        poetry = set(table(self._pyproject, "tool", "poetry", "dependencies")) - {"python"}
        listed = re.search(r"(?m)^\s*[^#\s]", self.text("requirements.txt", "Pipfile"))
        built = re.search(
            r"install_requires(?!\s*=\s*\[\s*\])|ext_modules", self.text("setup.py", "setup.cfg")
        )
        return bool(
            declared or poetry or listed or built or conventional_needs(self, "test").arguments()
        )

    def holds(self, folder: str) -> bool:
        is_only_a_list = not self.tree.first(folder, "pyproject.toml", "setup.py")
        return self._is_workspace or (self._is_package and is_only_a_list)

    def stated(self, kind: str) -> list[str]:
        named = tox.settings(self.tree, self.folder)[2]
        tasks = [f"tox -e {name}" for name in _ENVIRONMENTS.get(kind, ()) if name in named]
        hooks = ["pre-commit run"] if kind in _ENVIRONMENTS and self.has(pre_commit.CONFIG) else []
        if kind == "test":
            return ["tox", "nox"]
        return tasks + hooks + ["\n".join(self._configured(kind))]

    def _configured(self, kind: str) -> list[str]:
        if not self._has_dependencies:
            return []  # Settings for a tool are no reason to give a project its first set-up step.
        sections = re.findall(r"(?m)^\[(?:tool\.)?(\w+)", self.text(*_SETTINGS))
        tools = _CONFIGURED.get(kind, {}).items()
        return [
            command
            for command, files in tools
            if command.split()[0] in sections or self.has(*files)
        ]

    def usual(self, kind: str) -> list[str]:
        return ["\n".join(python_tests.commands(self))] if kind == "test" else []

    def offline(self, check: Check) -> str:
        if check.command == "mypy .":
            return (
                "mypy"
                if self._tells_mypy_where()
                else "mypy src"
                if self._has_src()
                else check.command
            )
        if check.kind == "build":
            return self._with_a_version(check.command)
        installed = self._is_package and (self._has_dependencies or not _is_unittest(check))
        must_find_src = check.kind == "test" and not installed and self._has_src()
        return f"PYTHONPATH=src {check.command}" if must_find_src else check.command

    def _tells_mypy_where(self) -> bool:
        inis = [
            table(self.tree.ini(join(self.folder, name)), "mypy")
            for name in ("mypy.ini", "setup.cfg")
        ]
        return any(
            {"files", "packages"} & set(one)
            for one in (table(self._pyproject, "tool", "mypy"), *inis)
        )

    def _with_a_version(self, command: str) -> str:
        """The tree has no git history to take a version from."""
        manifests = self.text("pyproject.toml", "setup.py", "setup.cfg")
        names = [name for plugin, name in _VERSION_FROM_GIT.items() if re.search(plugin, manifests)]
        return " ".join([*(f"{name}=999.0.0" for name in names), command])

    def _has_src(self) -> bool:
        return any(path.endswith(".py") for path in self.tree.under(join(self.folder, "src")))

    def set_up(self, found: list[Found]) -> list[str]:
        """One step for each check, as their pins may disagree. The tests' come last and win."""
        wanted = sorted(
            filter(self._needs_packages, found), key=lambda one: one.check.kind == "test"
        )
        needs = [needs_of(self, one) for one in wanted]
        imports_the_code = self.manifest and any(
            one.check.kind != "lint" or one.check.reached.task for one in wanted
        )
        steps = (
            self._install(needs) if imports_the_code else [_pip(one.arguments()) for one in needs]
        )
        return [self._with_a_version(step) for step in (*steps, _pip(self._tools(wanted))) if step]

    def _needs_packages(self, found: Found) -> bool:
        return (
            not _is_unittest(found.check)
            or self._has_dependencies
            or bool(stated_needs(self, found).arguments())
        )

    def _install(self, needs: list[Needs]) -> list[str]:
        loose = [_pip(Needs(files=one.files, packages=one.packages).arguments()) for one in needs]
        extras = sorted({extra for one in needs for extra in one.extras})
        groups = sorted({group for one in needs for group in one.groups})
        if self.has("uv.lock") or self._is_workspace:
            options = [
                *(f"--extra {name}" for name in extras),
                *(f"--group {name}" for name in groups),
            ]
            return [
                " ".join(['uv sync --inexact --all-packages --python "$VIRTUAL_ENV"', *options]),
                *loose,
            ]
        if self.has("poetry.lock") or table(self._pyproject, "tool", "poetry", "dependencies"):
            return [
                " ".join(
                    ["uvx poetry install --all-groups", *(f"--extras {name}" for name in extras)]
                ),
                *loose,
            ]
        if others := [command for name, command in _OTHER_INSTALLERS.items() if self.has(name)]:
            return [others[0], *loose]
        itself = (
            ["-e", "."]
            if self._is_package
            else ["-r", "requirements.txt"]
            if self.has("requirements.txt")
            else []
        )
        return [*(_pip(one.arguments()) for one in needs), "" if extras else _pip(itself)]

    def _tools(self, found: list[Found]) -> list[str]:
        """A tool that is already installed stays at its version."""
        tools = [pair for one in found for pair in one.check.tools if pair[0].ecosystem == "python"]
        fetched = {
            tool.program for tool, call in tools if tool.known or call.launcher in _FETCH_BY_NAME
        }
        names = fetched - {"unittest", "python"}
        names |= {"coverage" for _, call in tools if "coverage" in " ".join(call.launcher)}
        options = " ".join(
            [
                *(call.line for _, call in tools),
                *re.findall(r"(?m)^addopts.*", self.text(*_SETTINGS)),
            ]
        )
        names |= {
            plugin
            for option, plugin in _PLUGIN_BY_OPTION.items()
            if "pytest" in names and re.search(option, options)
        }
        builders = strings(self._pyproject, "build-system", "requires") or ["setuptools"]
        return sorted(names) + (builders if "build" in names else [])


def _is_unittest(check: Check) -> bool:
    return {tool.program for tool, _ in check.tools} == {"unittest"}


def _pip(arguments: list[str]) -> str:
    return f"uv pip install {shlex.join(arguments)}" if arguments else ""
