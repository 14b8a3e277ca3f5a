"""Changes to a plan that often make it work, and are worth a try before a model is asked."""

import re
import time
from dataclasses import replace

from guardrails.ci.tree import RepoTree, join
from pipeline.environment.health import PlanTrial, PlanTrouble
from pipeline.environment.install_scripts import NODE_INSTALL
from pipeline.environment.lost_packages import without_lost_packages
from pipeline.profile.config_file import package_name
from pipeline.profile.model import Profile, RepoStep
from pipeline.profile.runtimes import up_to_pinned_node

_NODE_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")
_LOCKED_PYTHON = re.compile(r"\buv sync\b|\b(?:poetry|pdm|pipenv) install\b")
_LACKS_A_MODULE = re.compile(r"No module named|unrecognized arguments|fixture '\w+' not found")
_UV_CANNOT_READ = re.compile(
    r"(?m)^error: (Expected|Unexpected|Unsupported|(Couldn't|Failed to) parse)"
)
_REQUIREMENTS = re.compile(
    r"pyproject\.toml|(?:requirements/|tests?/)?(?![\w.-]*doc)[\w.-]*requirements[\w.-]*\.txt"
    r"|requirements/(?:base|dev|local|test)\w*\.txt"
)
_ENV_EXAMPLES = (".env.test.example", ".env.example", ".env.sample", ".env.template")
_PYTHON_INSTALL = re.compile(r"\buvx?\b|\bpip install\b")
_OLD_PYTHON = "python <3.10"
_UNKNOWN_TO_REGISTRY = re.compile(r"(?:Missing time for version|not present in registry).*")
_OPTIONAL = " || true"
_EDITABLE_SINCE = "2022-09-01"  # With an older setuptools, uv cannot install a project in place.


def variations(trial: PlanTrial, tree: RepoTree, committed_at: float) -> list[Profile]:
    """The plans to try after this one, the most faithful to the repository first."""
    plan = trial.plan
    dated = as_of(plan, tree, committed_at)
    match trial.trouble:
        case PlanTrouble.PACKAGES:
            plans = [_without_pins(plan), _with_any_versions(plan), _without_packages(plan)]
        case PlanTrouble.SET_UP:
            plans = [
                _trusting_the_lockfile(without_lost_packages(trial, tree), trial.report),
                dated,
                _lenient(plan, trial.failed_step),
                _with_pip(plan, trial.failed_step, trial.report),
                _with_old_python(dated),
                _optional(plan, trial.failed_step),
            ]
        case PlanTrouble.NO_TESTS | PlanTrouble.MANY_FAIL if plan.test:
            plans = [
                _with_all_requirements(plan, tree, trial.report),
                dated,
                _with_pinned_node(plan, tree),
                _with_example_variables(plan, tree),
                _with_old_python(dated),
            ]
        case _:
            plans = []
    return [other for other in dict.fromkeys(plans) if other != plan]


def _without_pins(plan: Profile) -> Profile:
    """With only the manifest's ranges, as a version file or CI may name one outside them."""
    names = [package_name(spec) for spec in plan.packages]
    pins = {plan.packages[names.index(name)] for name in names if names.count(name) > 1}
    return replace(plan, packages=tuple(spec for spec in plan.packages if spec not in pins))


def _with_any_versions(plan: Profile) -> Profile:
    """Then the machine's runtime will do, and conda-forge's newest server."""
    return replace(plan, packages=tuple(dict.fromkeys(map(package_name, plan.packages))))


def _with_pinned_node(plan: Profile, tree: RepoTree) -> Profile:
    return replace(plan, packages=tuple(up_to_pinned_node(spec, tree) for spec in plan.packages))


def _without_packages(plan: Profile) -> Profile:
    """For a machine that cannot reach conda-forge. Tests that need a server are left to CI."""
    return replace(plan, packages=(), services=())


def _trusting_the_lockfile(plan: Profile, report: str) -> Profile:
    """Without pnpm's second look at what is locked, if the registry cannot answer it.

    A mirror may lack another platform's packages, or the dates of releases. A breach of the
    repository's policy stays an error, and new packages are still held to that policy.
    """
    if "supply-chain policy check" not in report:
        return plan
    unknown = len(_UNKNOWN_TO_REGISTRY.findall(report))
    has_no_breach = f" {unknown} lockfile entries failed verification" in report
    if "ERR_PNPM_FETCH_404" not in report and not has_no_breach:
        return plan
    return replace(plan, env={"pnpm_config_trust_lockfile": "true"} | plan.env)


def as_of(plan: Profile, tree: RepoTree, committed_at: float) -> Profile:
    """Where nothing pins them, with the dependencies that existed when the commit was made."""
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(committed_at))
    commands = "\n".join(step.command for step in plan.setup)
    dates = {}
    if _LOCKED_PYTHON.search(commands):  # The variable would make uv resolve its lockfile anew.
        plan = plan.with_setup_option("uv pip install", f"--exclude-newer {date}")
    elif "uv pip install" in commands:
        dates["UV_EXCLUDE_NEWER"] = date
    if any(_is_unpinned_node_install(step, tree) for step in plan.setup):
        dates["npm_config_before"] = date
    if "UV_EXCLUDE_NEWER" in dates and date < _EDITABLE_SINCE:
        # In its `compat` mode, setuptools puts the project on the path as older ones did.
        newer = f"--exclude-newer-package setuptools={_EDITABLE_SINCE} -C editable_mode=compat"
        plan = plan.with_setup_option("uv pip install", newer)
    return replace(plan, env=dates | plan.env)


def _with_old_python(plan: Profile) -> Profile:
    """Old dependencies often use what Python has removed since 3.9, or have no later wheels."""
    is_pinned = any(re.fullmatch(r"python [\d.]+\*", spec) for spec in plan.packages)
    is_python = any(_PYTHON_INSTALL.search(step.command) for step in plan.setup)
    if is_pinned or not is_python or _OLD_PYTHON in plan.packages:
        return plan
    return replace(plan, packages=(*plan.packages, _OLD_PYTHON))


def _is_unpinned_node_install(step: RepoStep, tree: RepoTree) -> bool:
    is_locked = any(join(step.cwd, name) in tree for name in _NODE_LOCKS)
    return bool(re.search(r"\bnpm install(?! -g)", step.command)) and not is_locked


def _with_all_requirements(plan: Profile, tree: RepoTree, report: str) -> Profile:
    """With every extra and requirement file that Python's tests may need, if they lack a module."""
    if not _LACKS_A_MODULE.search(report):
        return plan
    steps = list(plan.setup)
    for folder in dict.fromkeys(step.cwd for step in plan.test):
        prefix = "" if folder == "." else f"{folder}/"
        inside = [path.removeprefix(prefix) for path in tree.paths if path.startswith(prefix)]
        for path in filter(_REQUIREMENTS.fullmatch, sorted(inside)):
            extras = " --all-extras" if path == "pyproject.toml" else ""
            command = f"uv pip install -r {path}{extras}{_OPTIONAL}"
            steps.append(RepoStep(command, folder, prefix + path))
    return replace(plan, setup=tuple(dict.fromkeys(steps)))


def _with_example_variables(plan: Profile, tree: RepoTree) -> Profile:
    """With the `.env` that a contributor is meant to make from its example."""
    steps = []
    for test in plan.test:
        examples = [name for name in _ENV_EXAMPLES if join(test.cwd, name) in tree]
        if examples and join(test.cwd, ".env") not in tree:
            source = join(test.cwd, examples[0])
            steps.append(RepoStep(f"cp {examples[0]} .env", test.cwd, source, test.paths))
    if any(".env" in step.command for step in plan.build):
        return plan
    return replace(plan, build=(*dict.fromkeys(steps), *plan.build))


def _lenient(plan: Profile, index: int | None) -> Profile:
    """Without install scripts, which often fetch a browser or a binary from outside a registry."""
    if index is None:
        return plan
    command = plan.setup[index].command
    install = NODE_INSTALL.search(command)
    if not install or "--ignore-scripts" in command or "--mode=" in command:
        return plan
    if "--no-immutable" in command:  # Yarn 2 and later.
        options = "--mode=skip-build"
    elif install[1] == "npm":
        options = "--ignore-scripts --legacy-peer-deps"
    else:
        options = "--ignore-scripts"
    return _with_step(plan, index, f"{command} {options}")


def _with_pip(plan: Profile, index: int | None, report: str) -> Profile:
    """With pip itself, which reads some requirement files and packages that uv refuses."""
    if index is None or not _UV_CANNOT_READ.search(report):
        return plan
    command = plan.setup[index].command.replace("uv pip install", "python -m pip install")
    return _with_step(plan, index, command)


def _optional(plan: Profile, index: int | None) -> Profile:
    """Past a failing step, which may be only for a linter. The tests will show if they need it."""
    if index is None:
        return plan
    return _with_step(plan, index, plan.setup[index].command + _OPTIONAL)


def _with_step(plan: Profile, index: int, command: str) -> Profile:
    steps = list(plan.setup)
    steps[index] = replace(steps[index], command=command)
    return replace(plan, setup=tuple(steps))
