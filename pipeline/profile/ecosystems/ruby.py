"""Ruby, with Bundler."""

from guardrails.ci.tree import join
from pipeline.profile import runtimes
from pipeline.profile.checks import CheckCommand
from pipeline.profile.ecosystems.base import Found, Project


class Ruby(Project):
    runtime = runtimes.RUBY

    def stated(self, kind: str) -> list[str]:
        linters = {".standard.yml": "standardrb", ".rubocop.yml": "rubocop"}
        return [command for name, command in linters.items() if kind == "lint" and self.has(name)]

    def usual(self, kind: str) -> list[str]:
        if kind != "test":
            return []
        if join(self.folder, "spec") in self.tree.folders:
            paths = self.tree.under(self.folder)
            gemspecs = [path for path in paths if path.endswith(".gemspec")]
            gems = self.text("Gemfile", *gemspecs)
            return ["rake" if "minitest" in gems and "rspec" not in gems else "rspec"]
        if join(self.folder, "test") not in self.tree.folders:
            return []
        return ["rails test" if self.has("bin/rails") else "rake test"]

    def set_up(self, found: list[Found]) -> list[str]:
        return ["bundle install"]

    def offline(self, check: CheckCommand) -> str:
        is_gem = check.reached.tool or check.reached.call.program == "rake"
        return f"bundle exec {check.command}" if is_gem else check.command
