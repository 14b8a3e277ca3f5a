"""When a plan is in trouble, what is tried next, and what a person is told."""

import json

import pytest

from app.sandbox.packages import order_for
from guardrails.ci.tree import RepoTree
from pipeline.environment import causes, plans
from pipeline.environment.health import PlanTrial, PlanTrouble, left_out, trouble_in
from pipeline.environment.lost_packages import packages_left_out, without_lost_packages
from pipeline.environment.variations import variations as variations_in
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.model import LeftOut, Profile, RepoStep
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult

TEST = ("test", RepoStep("pytest"))
LINT = ("lint", RepoStep("ruff check"))
A_DAY = 86_400
IN_2025 = 1_735_689_600


def variations(trial, paths, committed_at):
    return variations_in(trial, RepoTree(dict.fromkeys(paths, b"")), committed_at)


def suite(passed, failed):
    outcomes = ["passed"] * passed + ["failed"] * failed
    tests = {str(n): ReportedTest(str(n), outcome) for n, outcome in enumerate(outcomes)}
    return CommandResult(min(failed, 1), tests=tests)


@pytest.mark.parametrize(
    ("check", "result", "trouble"),
    [
        (TEST, suite(1, 1), None),
        (TEST, suite(100, 5), None),
        (TEST, suite(20, 20), PlanTrouble.MANY_FAIL),
        (TEST, suite(0, 0), PlanTrouble.NO_TESTS),
        (TEST, CommandResult(1, "ImportError"), PlanTrouble.NO_TESTS),
        (TEST, CommandResult(1, out_of_time=True), None),
        (LINT, CommandResult(1, "a.py:1: too long"), None),
        (LINT, CommandResult(127, "bash: ruff: command not found"), PlanTrouble.BROKEN_CHECK),
    ],
)
def test_a_plan_is_in_trouble_only_when_the_environment_is_the_likely_cause(check, result, trouble):
    assert trouble_in([(check, result)]) is trouble


@pytest.mark.parametrize(
    ("install", "files", "variable"),
    [
        ("uv pip install -e .", [], "UV_EXCLUDE_NEWER"),
        ("npm install --no-save", [], "npm_config_before"),
        ("npm install --no-save", ["package-lock.json"], None),
        ("uv sync", ["uv.lock"], None),
    ],
)
def test_dependencies_that_nothing_pins_are_tried_as_of_the_commits_date(install, files, variable):
    plan = Profile(setup=(RepoStep(install),), test=(TEST[1],))
    tried = variations(PlanTrial(plan, PlanTrouble.MANY_FAIL, ""), files, IN_2025)
    dates = [other.env for other in tried if not other.packages]
    assert dates == ([{variable: "2025-01-01T00:00:00Z"}] if variable else [])


def test_beside_a_lockfile_only_the_unpinned_tools_get_the_date():
    plan = Profile(setup=(RepoStep("uv sync"), RepoStep("uv pip install ruff")), test=(TEST[1],))

    dated, _ = variations(PlanTrial(plan, PlanTrouble.MANY_FAIL, ""), ["uv.lock"], IN_2025)

    tools = "uv pip install --exclude-newer 2025-01-01T00:00:00Z ruff"
    assert (dated.env, [step.command for step in dated.setup]) == ({}, ["uv sync", tools])


@pytest.mark.parametrize(
    ("stated", "tried"),
    [
        (("python >=3.6",), ("python >=3.6", "python <3.10")),
        (("python 3.10.*",), ("python 3.10.*",)),
    ],
)
def test_an_old_python_is_tried_last_unless_the_repository_pins_its_own(stated, tried):
    plan = Profile(setup=(RepoStep("uv pip install -e ."),), test=(TEST[1],), packages=stated)

    varied = variations(PlanTrial(plan, PlanTrouble.NO_TESTS, ""), [], IN_2025)

    assert varied[-1].packages == tried


def test_an_old_commit_still_gets_a_setuptools_that_can_install_it_in_place():
    plan = Profile(setup=(RepoStep("uv pip install -e ."),), test=(TEST[1],))

    dated, with_old_python = variations(PlanTrial(plan, PlanTrouble.MANY_FAIL, ""), [], A_DAY)

    option = "--exclude-newer-package setuptools=2022-09-01 -C editable_mode=compat"
    assert dated.setup[0].command == f"uv pip install {option} -e ."
    assert variations(PlanTrial(with_old_python, PlanTrouble.MANY_FAIL, ""), [], A_DAY) == []


@pytest.mark.parametrize(
    ("report", "command"),
    [
        (
            "Because plots was not found in the package registry and you require plots",
            "uv pip install --excludes <(echo plots) -r dev.txt",
        ),
        (
            "error: Failed to download and build `plots @ git+https://example.com/plots`",
            "uv pip install --excludes <(echo plots) -r dev.txt",
        ),
        (
            "error: Expected '=' or whitespace, found Some('r'): dev.txt:1:3",
            "python -m pip install -r dev.txt",
        ),
    ],
)
def test_an_install_that_uv_gives_up_is_tried_in_the_way_that_its_error_suggests(report, command):
    plan = Profile(setup=(RepoStep("uv pip install -r dev.txt"),))

    tried = variations(PlanTrial(plan, PlanTrouble.SET_UP, report, failed_step=0), [], A_DAY)

    assert command in [other.setup[0].command for other in tried]


def test_a_locked_install_is_tried_without_the_package_that_cannot_be_fetched():
    plan = Profile(setup=(RepoStep("uv sync --inexact"),))
    report = "error: Failed to download and build `plots @ git+https://example.com/plots`"

    tried = variations(PlanTrial(plan, PlanTrouble.SET_UP, report, failed_step=0), [], A_DAY)

    assert tried[0].setup[0].command == "uv sync --no-install-package plots --inexact"


DEPENDENCIES = {
    "irc": "github:acme/irc#69d47d1",
    "irc-colors": "git+ssh://git@example.com/acme/irc-colors.git",
    "sheets": "https://example.com/v2/sheets.tgz",
    "core": "^1.0.0",
    "@acme/core": "^1.0.0",
}


@pytest.mark.parametrize(
    ("error", "lost"),
    [
        ("error Error: https://example.com/acme/irc/tar.gz/69d47d1: tunneling socket", {"irc"}),
        ("npm error command git ls-remote ssh://example.com/acme/irc-colors.git", {"irc-colors"}),
        ("ERR_PNPM_FETCH_404 GET https://example.com/v2/sheets.tgz: Not Found", {"sheets"}),
        ("npm error 404 Not Found - GET https://example.com/@acme/core/-/c.tgz", {"@acme/core"}),
        ("npm error notarget No matching version found for core@^1.0.0.", {"core"}),
        ("  core@1.0.0 could not be checked (version not present in registry manifest)", {"core"}),
        ("npm error 401 Unauthorized - GET https://example.com/core/-/core-1.0.0.tgz", set()),
        ("npm error core@1.0.0 install: `node-gyp rebuild`", set()),
    ],
)
def test_a_node_install_is_tried_without_the_dependency_that_its_error_names(error, lost):
    tree = RepoTree({"package.json": json.dumps({"dependencies": DEPENDENCIES}).encode()})
    plan = Profile(setup=(RepoStep("npm install"),))

    varied = without_lost_packages(PlanTrial(plan, PlanTrouble.SET_UP, error, failed_step=0), tree)

    assert packages_left_out(varied) == lost
    assert varied.setup[-1] == plan.setup[0]


def test_tests_that_cannot_start_get_the_other_requirements_and_then_the_example_variables():
    files = [
        "requirements-dev.txt",
        "requirements-docs.txt",
        "docs/requirements.txt",
        ".env.example",
    ]
    trial = PlanTrial(Profile(test=(TEST[1],)), PlanTrouble.NO_TESTS, "No module named 'faker'")
    fuller, with_variables = variations(trial, files, 0)
    assert [step.command for step in fuller.setup] == [
        "uv pip install -r requirements-dev.txt || true"
    ]
    assert [step.command for step in with_variables.build] == ["cp .env.example .env"]


REJECTED = "[ERR_PNPM_TRUST_DOWNGRADE] {} lockfile entries failed verification:"
UNDATED = "\n  a@1.0.0 Missing time for version 1.0.0 of a in metadata"
UNKNOWN = "\n  core@1.0.0 could not be checked (version not present in registry manifest)"
DOWNGRADED = "\n  b@1.0.0 High-risk trust downgrade"


@pytest.mark.parametrize(
    ("error", "is_trusted"),
    [
        ("[ERR_PNPM_FETCH_404]", True),
        (REJECTED.format(1) + UNDATED, True),
        (REJECTED.format(2) + UNDATED + UNKNOWN, True),
        (REJECTED.format(1) + DOWNGRADED, False),
        (REJECTED.format(2) + UNDATED + DOWNGRADED, False),
    ],
)
def test_pnpms_lockfile_is_trusted_only_if_the_registry_could_not_vouch_for_it(error, is_trusted):
    report = f"Lockfile failed supply-chain policy check\n{error}"
    tried = variations(PlanTrial(Profile(), PlanTrouble.SET_UP, report), [], 0)
    assert any("pnpm_config_trust_lockfile" in plan.env for plan in tried) is is_trusted


@pytest.mark.parametrize(
    ("version", "tried"), [("v22.17.1", ["nodejs >=22,<22.18"]), ("22", []), ("20.9", [])]
)
def test_tests_that_cannot_start_are_tried_on_the_minor_release_of_node_that_is_named(
    version, tried
):
    plan = Profile(packages=("nodejs 22.*",), test=(TEST[1],))
    tree = RepoTree({".nvmrc": version.encode()})

    varied = variations_in(PlanTrial(plan, PlanTrouble.NO_TESTS, ""), tree, A_DAY)

    assert [other.packages[0] for other in varied] == tried


def test_a_version_that_cannot_be_installed_gives_way_to_any():
    plan = Profile(packages=("python 3.5.*", "python >=3", "postgresql 9.*"))
    tried = variations(PlanTrial(plan, PlanTrouble.PACKAGES, ""), [], 0)
    assert [other.packages for other in tried] == [
        ("python >=3", "postgresql 9.*"),
        ("python", "postgresql"),
        (),
    ]


def test_what_a_plan_omits_is_counted():
    trial = PlanTrial(Profile(), None, "", tests={"a": "test_a.py"})
    files = ["test_a.py", "test_b.py", "c.test.js"]
    assert left_out(trial, Profile(lint=(LINT[1],)), ["a", "b", "c"], files) == LeftOut(2, 1, 1)


@pytest.mark.parametrize(
    ("path", "is_kept"),
    [("calc.py", True), ("uv.lock", True), ("package-lock.json", True), ("pyproject.toml", False)],
)
def test_a_kept_plan_rests_on_the_manifests(path, is_kept):
    before = plans.foundation(Profile(), {path: "old"})
    assert (plans.foundation(Profile(), {path: "new"}) == before) is is_kept


@pytest.mark.parametrize(
    ("output", "setting"),
    [
        ("npm error code EBADENGINE", "`packages`"),
        ("fatal error: mysql.h: No such file or directory", "`packages`"),
        ("Tunnel connection failed: 404 The host's name does not resolve", "cannot reach"),
        ("npm error code E401", "FRANKIE_SANDBOX_SETUP_ENV"),
        ("invalid peer certificate: UnknownIssuer", "FRANKIE_SANDBOX_CA_BUNDLE"),
        ("Stopped at the memory limit of 60 MB.", "FRANKIE_SANDBOX_MEMORY_MB"),
        ("No solution found when resolving dependencies", "`setup`"),
    ],
)
def test_a_failed_set_up_names_the_setting_that_would_fix_it(output, setting):
    assert setting in causes.advice(SetUpFailed(output))
    assert not causes.is_passing(output)


@pytest.mark.parametrize(
    ("specs", "installed"),
    [
        (["nodejs"], None),
        (["nodejs 20.*", "nodejs >=18,<19|>=20.1"], None),
        (["nodejs 20.*", "nodejs >=20.9"], ("nodejs 20.*", "nodejs >=20.9")),
        (["nodejs 2.*"], ("nodejs 2.*",)),
        (["nodejs", "ruby", "postgresql"], ("postgresql", "ruby")),
    ],
)
def test_the_machines_runtime_is_used_where_it_fits(tmp_path, specs, installed):
    node = tmp_path / "node"
    node.write_text("#!/bin/sh\necho v20.5.1\n")
    node.chmod(0o755)
    order = order_for(specs, str(tmp_path), "conda-forge")
    assert (order.specs if order else None) == installed
