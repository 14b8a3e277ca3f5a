"""Go, Rust, Maven and Gradle."""

import re

from guardrails.ci.tree import join
from pipeline.profile.checks import Check
from pipeline.profile.ecosystems.base import Found, Project

_GOLANGCI_SETTINGS = (".golangci.yml", ".golangci.yaml", ".golangci.toml")
_MODULE = re.compile(r"[\w.-]+/[\w./-]+(?:@[\w.+-]+)?")


class Go(Project):
    def stated(self, kind: str) -> list[str]:
        return ["golangci-lint run"] if kind == "lint" and self.has(*_GOLANGCI_SETTINGS) else []

    def usual(self, kind: str) -> list[str]:
        return {
            "lint": ["go vet ./..."],
            "build": ["go build ./..."],
            "test": ["go test ./..."],
        }.get(kind, [])

    def set_up(self, found: list[Found]) -> list[str]:
        programs = {tool.program for one in found for tool, _ in one.check.tools}
        modules = {
            "golangci-lint": self._golangci(found),
            "staticcheck": "honnef.co/go/tools/cmd/staticcheck@latest",
        }
        stated = (
            word
            for one in found
            for call in one.installs
            for word in call.arguments
            if _MODULE.fullmatch(word)
        )
        modules |= {path.partition("@")[0].rpartition("/")[2]: path for path in stated}
        # A linter often wants another version of Go. Without it the tests can still run, and lint is left to CI.
        return [
            "go mod download",
            *(f"go install {path} || true" for name, path in modules.items() if name in programs),
        ]

    def _golangci(self, found: list[Found]) -> str:
        asked = re.search(
            r"golangci-lint@(v\d[\d.]*)",
            " ".join(call.line for one in found for call in one.installs),
        )
        settings = self.text(*_GOLANGCI_SETTINGS)
        version = (
            asked[1]
            if asked
            else "v1"
            if settings.strip() and not re.search(r"(?m)^version\b", settings)
            else "v2"
        )
        return f"github.com/golangci/golangci-lint{'' if version.startswith('v1') else '/v2'}/cmd/golangci-lint@{version}"


class Rust(Project):
    def holds(self, folder: str) -> bool:
        is_root = [
            "workspace" in self.tree.toml(join(at, "Cargo.toml")) for at in (self.folder, folder)
        ]
        return is_root == [True, False]

    def usual(self, kind: str) -> list[str]:
        lint = ["cargo fmt --all --check && cargo clippy --workspace"]
        return {
            "lint": lint,
            "build": ["cargo build --workspace"],
            "test": ["cargo test --workspace"],
        }.get(kind, [])

    def set_up(self, found: list[Found]) -> list[str]:
        return ["cargo fetch"]

    def offline(self, check: Check) -> str:
        return (
            check.command if self.has("Cargo.lock") else f"CARGO_NET_OFFLINE=true {check.command}"
        )


class _Java(Project):
    """Plugins and test engines are fetched only as they are used, so set-up runs the checks once, online."""

    program = wrapper = offline_options = set_up_options = ""

    def holds(self, folder: str) -> bool:
        return True

    def is_twin_of(self, other: Project) -> bool:
        return isinstance(other, _Java) and other.folder == self.folder

    def set_up(self, found: list[Found]) -> list[str]:
        commands = [self._spelled(one.check, self.set_up_options) for one in found]
        return [
            command if "--fail-never" in command else f"{command} || true" for command in commands
        ]

    def offline(self, check: Check) -> str:
        return self._spelled(check, self.offline_options)

    def _spelled(self, check: Check, options: str) -> str:
        program, _, arguments = check.command.partition(" ")
        if not program.startswith(self.program):
            return check.command
        wrapped = self.tree.first(check.reached.call.cwd, self.wrapper)
        arguments = re.sub(
            r"(?<!\S)install(?!\S)",
            "verify",
            re.sub(r"(?<!\S)(?:--scan|-U|-X)(?: |$)", "", arguments),
        )
        return f"{f'./{self.wrapper}' if wrapped else self.program} {options} {arguments}".strip()


class Maven(_Java):
    program, wrapper, offline_options = "mvn", "mvnw", "--offline"
    set_up_options = "--batch-mode --fail-never -Dmaven.test.failure.ignore"

    def stated(self, kind: str) -> list[str]:
        plugins = {
            "spotless-maven-plugin": "mvn spotless:check",
            "maven-checkstyle-plugin": "mvn checkstyle:check",
        }
        lint = [command for plugin, command in plugins.items() if plugin in self.text("pom.xml")]
        return {"lint": lint, "build": ["mvn package -DskipTests"]}.get(kind, [])

    def usual(self, kind: str) -> list[str]:
        return ["mvn test"] if kind == "test" else []


class Gradle(_Java):
    program, wrapper, offline_options, set_up_options = (
        "gradle",
        "gradlew",
        "--offline",
        "--no-daemon --continue",
    )

    def stated(self, kind: str) -> list[str]:
        lint = (
            ["gradle spotlessCheck"]
            if "spotless" in self.text("build.gradle", "build.gradle.kts")
            else []
        )
        return {"lint": lint, "build": ["gradle assemble"]}.get(kind, [])

    def usual(self, kind: str) -> list[str]:
        return ["gradle test"] if kind == "test" else []

    def offline(self, check: Check) -> str:
        """Set-up has run the tests already, and a task that is up to date reports none."""
        return self._spelled(
            check, self.offline_options + " --continue --rerun-tasks" * (check.kind == "test")
        )
