import pytest

from tests.pipeline.profile.repos import WORKFLOW, checks, commands, profile_of, workflow

GO = {"go.mod": ""}


@pytest.mark.parametrize(
    ("on", "runs"),
    [
        ("pull_request", True),
        (["push"], True),
        ({"push": {"branches": ["**"]}}, True),
        ({"pull_request": {"branches": ["main"], "paths-ignore": ["*.md"]}}, True),
        ({"push": {"branches": ["main"]}}, False),
        ({"push": {"tags": ["v*"]}}, False),
        ({"pull_request": {"types": ["closed"]}}, False),
        ({"pull_request": {"paths": ["docs/**"]}}, False),
        ({"pull_request": {"branches": ["release/*"]}}, False),
        (["schedule", "workflow_dispatch", "workflow_call"], False),
    ],
)
def test_only_a_workflow_that_is_sure_to_run_counts_as_ci(on: object, runs: bool) -> None:
    assert profile_of(workflow("true", on=on)).has_ci is runs


@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ("false", False),
        ("github.event_name == 'push' && needs.a.outputs.b", False),
        ("${{ startsWith(github.ref, 'refs/tags/') }}", False),
        ("github.event_name == 'push' || needs.a.outputs.b == 'true'", True),
        ("!cancelled()", True),
        ("((", True),
    ],
)
def test_a_job_runs_unless_its_condition_is_plainly_false(condition: str, runs: bool) -> None:
    assert profile_of(workflow("true", **{"if": condition})).has_ci is runs


def test_other_ci_systems_count() -> None:
    assert profile_of({".circleci/config.yml": ""}).has_ci
    assert not profile_of({".github/dependabot.yml": "", "docs/Jenkinsfile": ""}).has_ci


def test_a_release_workflow_gives_no_commands() -> None:
    assert "test: go test ./..." in checks(
        {**GO, **workflow("go test -tags release ./...", on="release")}
    )


def test_the_matrix_and_the_environment_fill_in_commands_and_folders() -> None:
    step = {
        "run": "${{ env.GO }} test ${{ matrix.flags || '-short' }} ./...",
        "working-directory": "${{ matrix.at }}",
    }
    ci = workflow(
        step, env={"GO": "go", "API_KEY": "fake"}, strategy={"matrix": {"at": ["a", "b"]}}
    )
    found = profile_of({"a/go.mod": "", "b/go.mod": "", **ci})
    assert [(step.cwd, step.command) for step in found.test] == [
        (at, "go test -short ./...") for at in "ab"
    ]
    assert found.env["API_KEY"] == "fake"


def test_the_broadest_of_several_test_commands_is_chosen() -> None:
    ci = workflow("go test -run TestOne ./...", "go test -race ./...", "go test -cover ./...")
    assert commands(profile_of({**GO, **ci}).test) == ["go test -race ./..."]


def test_reusable_workflows_local_actions_and_known_actions_are_followed() -> None:
    found = profile_of(
        {
            **GO,
            WORKFLOW: (
                "on: pull_request\n"
                "jobs: {all: {uses: ./.github/workflows/inner.yml, with: {flags: -race}}}"
            ),
            ".github/workflows/inner.yml": """
                on: workflow_call
                jobs:
                  lint: {steps: [{uses: golangci/golangci-lint-action@v8, with: {version: v2.1}}]}
                  unit:
                    name: Unit (${{ matrix.go }})
                    steps: [{uses: ./.github/go, with: {options: "${{ inputs.flags }}"}}]
            """,
            ".github/go/action.yml": (
                "runs: {steps: [{run: 'go test ${{ inputs.options }} ./...'}]}"
            ),
        }
    )
    assert commands(found.lint + found.test) == ["golangci-lint run", "go test -race ./..."]
    assert "golangci-lint@v2.1 " in found.setup[-1].command
    assert found.test_jobs == ("all / Unit",)


def test_end_to_end_jobs_are_left_to_ci_but_count_as_test_jobs() -> None:
    found = profile_of({**GO, **workflow("go test -tags e2e ./...", name="E2E")})
    assert (commands(found.test), found.test_jobs) == (["go test ./..."], ("E2E",))


def test_a_run_of_one_package_does_not_stand_for_the_tests() -> None:
    assert commands(profile_of({**GO, **workflow("go test ./store/")}).test) == ["go test ./..."]


def test_a_job_that_only_checks_the_documentation_is_no_test_job() -> None:
    assert (
        profile_of(
            {"Makefile": "test-docs:\n\tmkdocs build\n", **workflow("make test-docs")}
        ).test_jobs
        == ()
    )


@pytest.mark.parametrize(
    ("manifest", "parts"),
    [
        ("Cargo.toml", ["cargo test -p a", "cargo test -p b"]),
        ("setup.py", ["pytest tests/a", "pytest tests/b"]),
    ],
)
def test_tests_that_a_job_runs_in_parts_are_all_kept(manifest: str, parts: list[str]) -> None:
    assert (
        commands(profile_of({manifest: "", "Cargo.lock": "", **workflow(*parts, parts[0])}).test)
        == parts
    )


def test_asking_for_a_version_is_no_check() -> None:
    assert checks(
        {"package.json": '{"scripts": {"tsc": "tsc"}}', **workflow("yarn tsc --version")}
    ) == ["typecheck: npm run tsc"]
