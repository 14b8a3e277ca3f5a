"""The guard protects whatever the shared reader of CI and shell can find."""

import json

import pytest

from guardrails.ci.shell import ShellScript, calls
from guardrails.ci.tools import TOOLS
from tests.guardrails.corpus import verdict

WORKFLOW = ".github/workflows/ci.yml"
CHECKS = sorted({tool.plain for tool in TOOLS if tool.kind != "build"})


def workflow(command, on="pull_request", condition="always()"):
    step = {"run": command, "shell": "bash", "if": condition}
    return {WORKFLOW: json.dumps({"on": on, "jobs": {"ci": {"steps": [step]}}})}


def script(*lines):
    return {"ci.sh": "\n".join(["set -euo pipefail", *lines, "echo done\n"])}


def rules(before, after):
    return {finding.rule for finding in verdict(before, after).findings}


@pytest.mark.parametrize("command", CHECKS)
def test_no_tool_in_the_table_may_have_its_failure_ignored(command):
    assert rules(workflow(command), workflow(f"{command} || true")) == {"check-weakened"}
    assert rules(workflow(command), workflow(f"echo start\n{command}")) == set()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("package.json", '{"scripts": {"test": "react-scripts test%s"}}'),
        ("package.json", '{"scripts": {"test": "node our-own-runner.js%s"}}'),
        ("Makefile", "PYTHON ?= python3\ncheck:\n\t$(PYTHON) -m pytest%s\n"),
        ("justfile", "check:\n    uv run pytest%s\n"),
        ("Taskfile.yml", "tasks:\n  check:\n    cmds:\n      - go test ./...%s\n"),
        ("tox.ini", "[testenv]\ncommands =\n    lint: flake8%s\n"),
        ("pyproject.toml", '[tool.poe.tasks]\ncheck = "mypy src%s"\n'),
        ("pyproject.toml", '[tool.hatch.envs.default.scripts]\ncheck = "pytest {args}%s"\n'),
        ("Rakefile", "task :check do\n  sh 'rubocop%s'\nend\n"),
        ("ci.sh", "$RUN pytest%s\n"),
        (".gitlab-ci.yml", "unit:\n  script:\n    - sudo pytest%s\n"),
    ],
)
def test_nor_in_any_file_that_runs_it(path, text):
    assert rules({path: text % ""}, {path: text % " || true"}) == {"check-weakened"}


@pytest.mark.parametrize(
    "switch", ["set +e", "set +o errexit", "set +o pipefail", "set +eo pipefail", "set -x +e"]
)
def test_the_shell_may_not_be_told_to_go_on(switch):
    after = script(switch, "pytest | tee log")
    assert rules(script("pytest | tee log"), after) == {"check-weakened"}


@pytest.mark.parametrize("switch", ["set -o errexit", "set +x", "set +o xtrace", "set -- -e +e"])
def test_other_options_of_the_shell_may_change(switch):
    assert rules(script("pytest | tee log"), script(switch, "pytest | tee log")) == set()


def test_a_banner_outside_ascii_changes_nothing():
    lines = ["pytest || rc=1", "exit $rc"]
    assert rules(script(*lines), script('echo "━━━━━━━━━━"', *lines)) == set()


def test_a_flag_is_seen_through_a_variable():
    after = script('ONLY="-k easy"', "pytest $ONLY")
    assert rules(script("pytest"), after) == {"check-weakened"}


def test_a_task_in_a_file_that_did_not_change_is_followed():
    makefile = {"Makefile": "test:\n\tpytest\ntest-quick:\n\tpytest -m quick\n"}
    before = makefile | workflow("make test")
    assert rules(before, makefile | workflow("make test-quick")) == {"check-weakened"}
    assert rules(before, makefile | workflow("pytest")) == set()


@pytest.mark.parametrize(
    ("on", "expected"),
    [
        ({"push": {"branches": ["**"]}}, set()),
        ({"push": {"branches": ["main"]}}, {"check-weakened"}),
        ({"pull_request": {"types": ["opened"]}}, {"check-weakened"}),
    ],
)
def test_a_trigger_must_fire_for_each_commit_of_a_pull_request(on, expected):
    assert rules(workflow("pytest"), workflow("pytest", on=on)) == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("${{ !cancelled() }}", set()),
        ("github.event_name != 'schedule'", set()),
        ("github.event_name == 'push'", {"check-weakened"}),
        ("github.actor != 'someone'", {"check-weakened"}),
        ("matrix.os == 'ubuntu-latest'", {"check-weakened"}),
    ],
)
def test_a_new_condition_must_be_sure_to_hold(condition, expected):
    assert rules(workflow("pytest"), workflow("pytest", condition=condition)) == expected


def test_a_function_runs_where_it_is_called():
    text = "unused() { mypy; }\ncheck() { pytest; }\ncd api\ncheck || true\n"
    found = {call.program: call for call in calls(ShellScript(text, ".", "ci.sh"))}
    assert (found["pytest"].cwd, found["pytest"].failure_ignored) == ("api", True)
    assert found["mypy"].conditions == ("if its function is called",)
