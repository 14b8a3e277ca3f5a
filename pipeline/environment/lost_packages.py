"""Go on without a dependency that can no longer be fetched. The tests may not need it."""

import re
import shlex
from dataclasses import replace

from guardrails.ci.runners import workspaces
from guardrails.ci.tree import RepoTree, join, string_table
from pipeline.environment.health import PlanTrial
from pipeline.profile.model import Profile, RepoStep
from pipeline.repo_settings import PATH

_LOST_BY_UV = re.compile(
    r"[Bb]ecause (\w[\w.-]*)(?: was not found in the package registry|==\S+ was yanked)"
    r"|Failed to download and build `(\w[\w.-]*) @ git\+"
)
_NODE_ERROR = re.compile(r"(?im)^.*(?:\berror\b|\bERR[_!]|\bYN00|not present in registry).*$")
_NOT_IN_REGISTRY = re.compile(r"\b404\b|_404\b|\bnotarget\b|not present in registry")
_NAMED_PACKAGE = re.compile(r"((?:@[\w.-]+/)?[\w.-]+)(?:/-/|@)")
# As in `owner/repo#tag`, `git+ssh://git@host/owner/repo.git` and `https://host/path/file.tgz`.
_ADDRESS = re.compile(
    r"(?:github:|gitlab:|bitbucket:|git@[^:]+:|[a-z+]+://[^/]+/)?"
    r"(?P<path>\w[\w.-]*(?:/[\w.@-]+?)+)(?:\.git)?(?:#.*)?"
)
_LEFT_OUT = re.compile(
    r"(?:--no-install-package |--excludes <\(echo |npm pkg delete [^\n[]*\[)([\w@/.-]+)"
)


def without_lost_packages(trial: PlanTrial, tree: RepoTree) -> Profile:
    """The trial's plan, without the packages that its failed set-up names."""
    lost = _LOST_BY_UV.search(trial.report)
    if lost:
        return _without_python_package(trial.plan, lost[1] or lost[2])
    if trial.failed_step is None:
        return trial.plan
    return _without_node_packages(trial, trial.failed_step, tree)


def packages_left_out(plan: Profile) -> set[str]:
    """The dependencies that set-up does without, other than by the repository's own settings."""
    commands = [step.command for step in plan.setup if step.source != PATH]
    return set(_LEFT_OUT.findall("\n".join(commands)))


def _without_python_package(plan: Profile, name: str) -> Profile:
    plan = plan.with_setup_option("uv sync", f"--no-install-package {name}")
    return plan.with_setup_option("uv pip install", f"--excludes <(echo {name})")


def _without_node_packages(trial: PlanTrial, index: int, tree: RepoTree) -> Profile:
    """No Node installer can skip a package, so it is first taken out of the manifest.

    What set-up does to a tracked file is not kept.
    """
    plan = trial.plan
    errors = "\n".join(_NODE_ERROR.findall(trial.report))
    root = plan.setup[index].cwd
    for folder in (root, *workspaces.members(tree, root)):
        manifest = join(folder, "package.json")
        for group in ("dependencies", "devDependencies"):
            for name, spec in string_table(tree.json(manifest), group).items():
                key = shlex.quote(f"{group}[{name}]")
                removal = RepoStep(f"npm pkg delete --no-workspaces {key}", folder, manifest)
                if _is_lost(name, spec, errors) and removal not in plan.setup:
                    steps = (*plan.setup[:index], removal, *plan.setup[index:])
                    plan = replace(plan, setup=steps)
    return plan


def _is_lost(name: str, spec: str, errors: str) -> bool:
    """Whether the errors name the dependency's own address, or say that the registry lacks it."""
    address = _ADDRESS.fullmatch(spec)
    if address:
        return bool(re.search(rf"{re.escape(address['path'])}(?![\w-])", errors))
    lines = [line for line in errors.splitlines() if _NOT_IN_REGISTRY.search(line)]
    return any(name in _NAMED_PACKAGE.findall(line) for line in lines)
