"""Go, Rust, Maven and Gradle."""

import re

from guardrails.ci.tree import join, string
from pipeline.profile import runtimes
from pipeline.profile.checks import CheckCommand
from pipeline.profile.ecosystems.base import Found, Project

_GOLANGCI_SETTINGS = (".golangci.yml", ".golangci.yaml", ".golangci.toml")
_MODULE = re.compile(r"[\w.-]+/[\w./-]+(?:@[\w.+-]+)?")
_GO_COMMANDS = {"lint": ["go vet ./..."], "build": ["go build ./..."], "test": ["go test ./..."]}
_RUST_COMMANDS = {
    "lint": ["cargo fmt --all --check && cargo clippy --workspace"],
    "build": ["cargo build --workspace"],
    "test": ["cargo test --workspace"],
}
_MAVEN_LINTERS = {
    "spotless-maven-plugin": "mvn spotless:check",
    "maven-checkstyle-plugin": "mvn checkstyle:check",
}


class Go(Project):
    runtime = runtimes.GO

    def stated(self, kind: str) -> list[str]:
        return ["golangci-lint run"] if kind == "lint" and self.has(*_GOLANGCI_SETTINGS) else []

    def usual(self, kind: str) -> list[str]:
        return _GO_COMMANDS.get(kind, [])

    def runtime_specs(self, stated: str) -> list[str]:
        """A newer Go builds what an older one does, so only the lowest version matters."""
        required = re.findall(r"(?m)^(?:go |toolchain go)(\d+(?:\.\d+)+)", self.text("go.mod"))
        required += re.findall(r"\d+\.\d+", stated)[:1]
        return [f"go >={version}" for version in dict.fromkeys(required)] or ["go"]

    def set_up(self, found: list[Found]) -> list[str]:
        modules = {
            "golangci-lint": self._golangci(found),
            "staticcheck": "honnef.co/go/tools/cmd/staticcheck@latest",
        }
        programs: set[str] = set()
        for one in found:
            programs.update(tool.program for tool, _ in one.check.tools)
            for call in one.installs:
                for module in filter(_MODULE.fullmatch, call.arguments):
                    modules[module.partition("@")[0].rpartition("/")[2]] = module
        # A linter often wants another version of Go. The tests can run without it.
        linters = [f"go install {modules[name]} || true" for name in modules if name in programs]
        return ["go mod download", *linters]

    def _golangci(self, found: list[Found]) -> str:
        """The linter's module, at the version that CI or its settings call for."""
        lines = []
        for one in found:
            lines += [call.line for call in one.installs]
        asked = re.search(r"golangci-lint@(v\d[\d.]*)", " ".join(lines))
        settings = self.text(*_GOLANGCI_SETTINGS)
        if asked:
            version = asked[1]
        elif settings.strip() and not re.search(r"(?m)^version\b", settings):
            version = "v1"
        else:
            version = "v2"
        major = "" if version.startswith("v1") else "/v2"
        return f"github.com/golangci/golangci-lint{major}/cmd/golangci-lint@{version}"


class Rust(Project):
    runtime = runtimes.RUST

    def holds(self, folder: str) -> bool:
        return self._is_workspace(self.folder) and not self._is_workspace(folder)

    def _is_workspace(self, folder: str) -> bool:
        return "workspace" in self.tree.toml(join(folder, "Cargo.toml"))

    def usual(self, kind: str) -> list[str]:
        return _RUST_COMMANDS.get(kind, [])

    def runtime_specs(self, stated: str) -> list[str]:
        manifest = self.tree.toml(self.manifest)
        lowest = string(manifest, "package", "rust-version")
        lowest = lowest or string(manifest, "workspace", "package", "rust-version")
        versions = stated or runtimes.from_npm_range(f">={lowest}")
        return super().runtime_specs(versions)

    def set_up(self, found: list[Found]) -> list[str]:
        return ["cargo fetch"]

    def offline(self, check: CheckCommand) -> str:
        if self.has("Cargo.lock"):
            return check.command
        return f"CARGO_NET_OFFLINE=true {check.command}"


class _Java(Project):
    """Plugins and test engines are fetched only as they are used, so set-up runs the checks."""

    runtime = runtimes.JAVA
    program = ""
    wrapper = ""
    set_up_options = ""

    def holds(self, folder: str) -> bool:
        return True

    def is_twin_of(self, other: Project) -> bool:
        return isinstance(other, _Java) and other.folder == self.folder

    def native_packages(self, found: list[Found]) -> list[str]:
        if self.has(self.wrapper):
            return []
        return ["maven" if self.program == "mvn" else self.program]

    def set_up(self, found: list[Found]) -> list[str]:
        steps = []
        for one in found:
            command = self._with_options(one.check, self.set_up_options)
            steps.append(command if "--fail-never" in command else f"{command} || true")
        return steps

    def offline(self, check: CheckCommand) -> str:
        return self._with_options(check, "--offline")

    def _with_options(self, check: CheckCommand, options: str) -> str:
        """The command with these options, through the wrapper if there is one."""
        program, _, arguments = check.command.partition(" ")
        if not program.startswith(self.program):
            return check.command
        arguments = re.sub(r"(?<!\S)(?:--scan|-U|-X)(?: |$)", "", arguments)
        arguments = re.sub(r"(?<!\S)install(?!\S)", "verify", arguments)
        is_wrapped = self.tree.first(check.cwd, self.wrapper)
        program = f"./{self.wrapper}" if is_wrapped else self.program
        return f"{program} {options} {arguments}".strip()


class Maven(_Java):
    program = "mvn"
    wrapper = "mvnw"
    set_up_options = "--batch-mode --fail-never -Dmaven.test.failure.ignore"

    def stated(self, kind: str) -> list[str]:
        if kind == "lint":
            pom = self.text("pom.xml")
            return [command for plugin, command in _MAVEN_LINTERS.items() if plugin in pom]
        return ["mvn package -DskipTests"] if kind == "build" else []

    def usual(self, kind: str) -> list[str]:
        return ["mvn test"] if kind == "test" else []


class Gradle(_Java):
    program = "gradle"
    wrapper = "gradlew"
    set_up_options = "--no-daemon --continue"

    def stated(self, kind: str) -> list[str]:
        if kind == "lint" and "spotless" in self.text("build.gradle", "build.gradle.kts"):
            return ["gradle spotlessCheck"]
        return ["gradle assemble"] if kind == "build" else []

    def usual(self, kind: str) -> list[str]:
        return ["gradle test"] if kind == "test" else []

    def offline(self, check: CheckCommand) -> str:
        if check.kind != "test":
            return super().offline(check)
        # Set-up has run the tests already, and a task that is up to date reports none.
        return self._with_options(check, "--offline --continue --rerun-tasks")
