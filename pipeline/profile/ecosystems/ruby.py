"""Ruby, with Bundler."""

from guardrails.ci.tree import join
from pipeline.profile.checks import Check
from pipeline.profile.ecosystems.base import Found, Project


class Ruby(Project):
    def stated(self, kind: str) -> list[str]:
        linters = {".standard.yml": "standardrb", ".rubocop.yml": "rubocop"}
        return [command for name, command in linters.items() if kind == "lint" and self.has(name)]

    def usual(self, kind: str) -> list[str]:
        if kind != "test":
            return []
        if join(self.folder, "spec") in self.tree.folders:
            gems = self.text(
                "Gemfile",
                *(path for path in self.tree.under(self.folder) if path.endswith(".gemspec")),
            )
            return ["rake" if "minitest" in gems and "rspec" not in gems else "rspec"]
        has_tests = join(self.folder, "test") in self.tree.folders
        return ["rails test" if self.has("bin/rails") else "rake test"] if has_tests else []

    def set_up(self, found: list[Found]) -> list[str]:
        return ["bundle install"]

    def offline(self, check: Check) -> str:
        is_gem = check.reached.tool or check.reached.call.program == "rake"
        return f"bundle exec {check.command}" if is_gem else check.command
