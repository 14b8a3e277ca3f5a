"""Node, with npm, pnpm, yarn or bun."""

import re
from collections import Counter
from functools import cached_property

from guardrails.ci.runners import npm, workspaces
from guardrails.ci.tree import Fields, join, string, table
from guardrails.ci.workflows import pull_request_jobs
from pipeline.profile import runtimes
from pipeline.profile.checks import CheckCommand
from pipeline.profile.ecosystems.base import Found, Project

SKIPS_DOWNLOAD = re.compile(r"\w*SKIP\w*DOWNLOAD=")

# The usual names of each kind's script, best first. `test` often runs the other checks too.
_SCRIPTS = {
    "lint": "lint lint:check test:lint eslint format:check format-check check test",
    "typecheck": (
        "typecheck type-check check-types check:types test:types lint:types tsc check test"
    ),
    "build": "build",
    "test": "test:unit test test:ci unit",
}
_IN_EVERY_PACKAGE = {
    "npm": "npm run {} --workspaces --if-present",
    "pnpm": "pnpm -r run {}",
    "bun": "bun run --filter '*' {}",
}
# The lock file is followed but not insisted on, as a change to package.json may be ahead of it.
_INSTALL = {
    "npm": "npm install --no-save --no-audit --no-fund",
    "pnpm": "pnpm install --no-frozen-lockfile",
    "yarn": "yarn install --pure-lockfile",
    "bun": "bun install --no-save",
}
_PNPM_BY_LOCK = {"5": "7", "6": "8"}
_NODE_FOR_MANAGER = {"pnpm@11": ">=22.13", "pnpm@10": ">=18.12", "pnpm@9": ">=18.12"}
_TEST_FILE = re.compile(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$")
_PACKAGES = {"tsc": "typescript", "biome": "@biomejs/biome", "flow": "flow-bin"}
_ON_THE_PATH = ("npm", "pnpm", "yarn", "bun", "node", "make", "sh", "bash")


class Node(Project):
    runtime = runtimes.NODE

    @property
    def _package(self) -> Fields:
        return self.tree.json(self.manifest)

    @property
    def _manager(self) -> str:
        return npm.manager(self.tree, self.folder)

    @cached_property
    def _dependencies(self) -> set[str]:
        names: set[str] = set()
        for folder in (self.folder, *workspaces.members(self.tree, self.folder)):
            package = self.tree.json(join(folder, "package.json"))
            for group in ("dependencies", "devDependencies", "optionalDependencies"):
                names.update(table(package, group))
        return names

    def holds(self, folder: str) -> bool:
        return folder in workspaces.members(self.tree, self.folder)

    def folders_used_by(self, folder: str) -> list[str]:
        if not self.holds(folder):
            return []
        return workspaces.with_dependencies(self.tree, self.folder, [folder])

    def stated(self, kind: str) -> list[str]:
        names = _SCRIPTS[kind].split()
        own = npm.scripts_in(self.tree, self.folder)
        commands = [f"{self._manager} run {name}" for name in names if name in own]
        members = workspaces.members(self.tree, self.folder)
        for name in names:
            having = [folder for folder in members if name in npm.scripts_in(self.tree, folder)]
            if having:
                commands.append(self._in_packages(name, having))
        return commands

    def _in_packages(self, script: str, folders: list[str]) -> str:
        if self._manager in _IN_EVERY_PACKAGE:
            return _IN_EVERY_PACKAGE[self._manager].format(script)
        names = [workspaces.name_of(self.tree, folder) for folder in folders]
        return "\n".join(f"yarn workspace {name} run {script}" for name in names)

    def usual(self, kind: str) -> list[str]:
        dependencies = self._dependencies
        if kind == "typecheck" and "typescript" in dependencies and self.has("tsconfig.json"):
            return ["tsc --noEmit"]
        if kind != "test":
            return []
        known = ("vitest run", "jest", "mocha", "ava")
        runners = [command for command in known if command.split()[0] in dependencies]
        if runners:
            return runners
        tests = self.own_files(_TEST_FILE, "package.json")[:5]
        return ["node --test"] if "node:test" in self.text(*tests) else []

    def runtime_specs(self, stated: str) -> list[str]:
        package = self._package
        volta = string(package, "volta", "node").partition(".")[0]
        declared = [
            "" if stated else volta,  # It is a pin, which may differ from CI's.
            string(package, "engines", "node"),
            string(package, "devEngines", "runtime", "version"),
        ]
        if not stated and not any(declared):
            declared = self._engines_of_members()[:1]
        ranges = [stated, *map(runtimes.from_npm_range, declared)]
        for manager in self.manager_package():
            ranges.append(_NODE_FOR_MANAGER.get(manager.partition(".")[0], ""))
        specs = [f"nodejs {versions}" for versions in dict.fromkeys(ranges) if versions]
        return specs or ["nodejs"]

    def _engines_of_members(self) -> list[str]:
        """The ranges of Node that a workspace's packages ask for, the most common first."""
        ranges: Counter[str] = Counter()
        for folder in workspaces.members(self.tree, self.folder):
            ranges[string(self.tree.json(join(folder, "package.json")), "engines", "node")] += 1
        return [versions for versions, _ in ranges.most_common() if versions]

    def set_up(self, found: list[Found]) -> list[str]:
        steps = []
        global_packages = [*self.manager_package(), *self._unlisted_tools(found)]
        if global_packages:
            steps.append(f"npm install -g {' '.join(global_packages)}")
        skips: set[str] = set()
        for one in found:
            for call in one.installs:
                skips.update(filter(SKIPS_DOWNLOAD.match, call.env))
        if self._dependencies:
            steps.append(" ".join([*sorted(skips), self._install(found)]))
        return steps

    def _install(self, found: list[Found]) -> str:
        """The install command, with the options by which CI gets past conflicts and scripts."""
        if self._manager == "yarn" and self.is_modern_yarn():
            return "yarn install --no-immutable"
        words: set[str] = set()
        for one in found:
            for call in one.installs:
                if call.program == self._manager:
                    words.update(call.arguments)
        options = words & {"--legacy-peer-deps", "--force", "--ignore-engines"}
        scripts = [one.call.script.text for one in found[0].among] if found else []
        if "rebuild" not in " ".join(scripts):  # Else CI runs the scripts that it needs later.
            options |= words & {"--ignore-scripts"}
        return " ".join([_INSTALL[self._manager], *sorted(options)])

    def _unlisted_tools(self, found: list[Found]) -> list[str]:
        """Other package managers that the checks call, and tools that CI fetches as it goes."""
        names = set()
        for one in found:
            for reached in one.check.reached.walk():
                tool = reached.tool
                is_fetched = reached.call.launcher or not self._dependencies
                if reached.call.program in ("pnpm", "yarn", "bun"):
                    names.add(reached.call.program)
                if tool and tool.ecosystem == "node" and tool.known and is_fetched:
                    names.add(_PACKAGES.get(tool.program, tool.program))
        return sorted(names - {"node", self._manager, *self._dependencies})

    def manager_package(self) -> list[str]:
        """The npm package of its package manager, as a list of one. For npm itself, none."""
        version = self._manager_version()
        match self._manager:
            case "yarn" if self.is_modern_yarn():
                return [f"@yarnpkg/cli-dist@{version or 4}"]
            case "yarn" | "bun":
                return [f"{self._manager}@{version or 1}"]
            case "pnpm":
                return [f"pnpm@{version or self._pnpm_for_lock()}"]
        return []

    def _manager_version(self) -> str:
        pinned = re.match(r"\w+@(\d[\w.-]*)", string(self._package, "packageManager"))
        if pinned:
            return pinned[1]
        wanted = string(self._package, "devEngines", "packageManager", "version")
        wanted = wanted or string(self._package, "engines", self._manager)
        wanted = wanted or self._pnpm_in_ci
        exact = re.fullmatch(r"\d+\.\d+\.\d+", wanted)
        major = re.fullmatch(r"[\^~]?(\d+)[.\dx]*", wanted)
        if exact:
            return wanted
        return major[1] if major else ""

    @cached_property
    def _pnpm_in_ci(self) -> str:
        if self._manager != "pnpm":
            return ""
        for job in pull_request_jobs(self.tree):
            for step in job.steps:
                if step.uses.startswith("pnpm/") and "version" in step.inputs:
                    return step.inputs["version"]
        return ""

    def _pnpm_for_lock(self) -> str:
        found = re.search(r"lockfileVersion: '?(\d+)", self.text("pnpm-lock.yaml")[:200])
        return _PNPM_BY_LOCK.get(found[1] if found else "", "10")

    def is_modern_yarn(self) -> bool:
        is_pinned = re.match(r"yarn@[2-9]", string(self._package, "packageManager"))
        return self.has(".yarnrc.yml") or bool(is_pinned)

    def offline(self, check: CheckCommand) -> str:
        command = check.command
        program = command.split()[0]
        if program == "nr":
            command = f"{self._manager} run {command.removeprefix('nr ')}"
        elif program not in _ON_THE_PATH and "/" not in program:
            launcher = "yarn run" if self.is_modern_yarn() else "npx --no-install"
            command = f"{launcher} {command}"
        # Outside CI these watch for changes, or write snapshots.
        programs = {tool.program for tool, _ in check.tools}
        if programs & {"vitest", "jest", "react-scripts"}:
            return f"CI=true {command}"
        return command
