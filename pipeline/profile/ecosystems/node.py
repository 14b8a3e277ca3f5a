"""Node, with npm, pnpm, yarn or bun."""

import re
from functools import cached_property

from guardrails.ci.runners import npm
from guardrails.ci.tree import Fields, join, string, table
from pipeline.profile.checks import Check
from pipeline.profile.ecosystems.base import Found, Project

SKIPS_DOWNLOAD = re.compile(r"\w*SKIP\w*DOWNLOAD=")

_SCRIPTS = {
    "lint": ("lint", "lint:check", "test:lint", "eslint", "format:check", "format-check", "check"),
    "typecheck": (
        "typecheck",
        "type-check",
        "check-types",
        "check:types",
        "test:types",
        "lint:types",
        "tsc",
        "check",
    ),
    "build": ("build",),
    "test": ("test:unit", "test", "test:ci", "unit"),
}
_IN_EVERY_PACKAGE = {
    "npm": "npm run {} --workspaces --if-present",
    "pnpm": "pnpm -r run {}",
    "bun": "bun run --filter '*' {}",
}
_PNPM_BY_LOCK = {"5": "7", "6": "8"}
_TEST_FILE = re.compile(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$")
_PACKAGES = {"tsc": "typescript", "biome": "@biomejs/biome", "flow": "flow-bin"}


class Node(Project):
    @property
    def _package(self) -> Fields:
        return self.tree.json(self.manifest)

    @property
    def _manager(self) -> str:
        return npm.manager(self.tree, self.folder)

    @cached_property
    def _dependencies(self) -> set[str]:
        packages = [
            self.tree.json(join(at, "package.json"))
            for at in (self.folder, *npm.members(self.tree, self.folder))
        ]
        groups = ("dependencies", "devDependencies", "optionalDependencies")
        return {name for package in packages for group in groups for name in table(package, group)}

    def holds(self, folder: str) -> bool:
        return folder in npm.members(self.tree, self.folder)

    def stated(self, kind: str) -> list[str]:
        own = npm.scripts_in(self.tree, self.folder)
        commands = [f"{self._manager} run {name}" for name in _SCRIPTS[kind] if name in own]
        members = npm.members(self.tree, self.folder)
        for name in _SCRIPTS[kind]:
            having = [at for at in members if name in npm.scripts_in(self.tree, at)]
            commands += [self._in_packages(name, having)] if having else []
        return commands

    def _in_packages(self, script: str, folders: list[str]) -> str:
        if self._manager in _IN_EVERY_PACKAGE:
            return _IN_EVERY_PACKAGE[self._manager].format(script)
        names = [string(self.tree.json(join(at, "package.json")), "name") for at in folders]
        return "\n".join(f"yarn workspace {name} run {script}" for name in names)

    def usual(self, kind: str) -> list[str]:
        dependencies = self._dependencies
        if kind == "typecheck" and "typescript" in dependencies and self.has("tsconfig.json"):
            return ["tsc --noEmit"]
        if kind != "test":
            return []
        runners = [
            command
            for command in ("vitest run", "jest", "mocha", "ava")
            if command.split()[0] in dependencies
        ]
        tests = self.own_files(_TEST_FILE, "package.json")[:5]
        return runners or (["node --test"] if "node:test" in self.text(*tests) else [])

    def set_up(self, found: list[Found]) -> list[str]:
        everywhere = [*self.manager_package(), *self._unlisted_tools(found)]
        steps = [f"npm install -g {' '.join(everywhere)}"] if everywhere else []
        skips = {
            word
            for one in found
            for call in one.installs
            for word in call.env
            if SKIPS_DOWNLOAD.match(word)
        }
        return steps + ([" ".join([*sorted(skips), self._install()])] if self._dependencies else [])

    def _unlisted_tools(self, found: list[Found]) -> list[str]:
        """Other package managers that the checks call, and tools that CI fetches as it runs them."""
        reached = [inner for one in found for inner in one.check.reached.walk()]
        managers = {one.call.program for one in reached} & {"pnpm", "yarn", "bun"}
        fetched = [
            one.tool
            for one in reached
            if one.tool and (one.call.launcher or not self._dependencies)
        ]
        packages = {
            _PACKAGES.get(tool.program, tool.program)
            for tool in fetched
            if tool.ecosystem == "node" and tool.known
        }
        return sorted((managers | packages) - {"node", self._manager, *self._dependencies})

    def manager_package(self) -> list[str]:
        pinned = re.match(r"\w+@(\d[\w.-]*)", string(self._package, "packageManager"))
        version = pinned[1] if pinned else ""
        if self._manager == "yarn":
            return [
                f"@yarnpkg/cli-dist@{version or 4}"
                if self.is_modern_yarn()
                else f"yarn@{version or 1}"
            ]
        if self._manager == "pnpm":
            lock = (
                re.search(r"lockfileVersion: '?(\d+)", self.text("pnpm-lock.yaml")[:200])
                if not version
                else None
            )
            return [f"pnpm@{version or _PNPM_BY_LOCK.get(lock[1] if lock else '', '10')}"]
        return [f"bun@{version or 1}"] if self._manager == "bun" else []

    def is_modern_yarn(self) -> bool:
        return self.has(".yarnrc.yml") or bool(
            re.match(r"yarn@[2-9]", string(self._package, "packageManager"))
        )

    def _install(self) -> str:
        """The lock file is followed but not insisted on: offline, a change to package.json cannot update it."""
        return {
            "npm": "npm install --no-save --no-audit --no-fund",
            "pnpm": "pnpm install --no-frozen-lockfile",
            "yarn": f"yarn install {'--no-immutable' if self.is_modern_yarn() else '--pure-lockfile'}",
            "bun": "bun install --no-save",
        }[self._manager]

    def offline(self, check: Check) -> str:
        program, command = check.command.split()[0], check.command
        if program == "nr":
            command = f"{self._manager} run {command.removeprefix('nr ')}"
        elif (
            program not in ("npm", "pnpm", "yarn", "bun", "node", "make", "sh", "bash")
            and "/" not in program
        ):
            command = f"{'yarn run' if self.is_modern_yarn() else 'npx --no-install'} {command}"
        # Outside CI these watch for changes, or write snapshots.
        watches = any(
            tool.program in ("vitest", "jest", "react-scripts") for tool, _ in check.tools
        )
        return f"CI=true {command}" if watches else command
