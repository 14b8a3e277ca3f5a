import pytest

from tests.pipeline.profile.repos import PYPROJECT, checks, commands, package, profile_of, workflow

PYTHON = {"pyproject.toml": PYPROJECT, "tools/headers.py": ""}


@pytest.mark.parametrize(
    ("files", "step", "expected"),
    [
        ({"Gemfile": ""}, "bundle exec tidy lib", "bundle exec tidy lib"),
        (PYTHON, "uv run tidy src", "tidy src"),
        (PYTHON, "pip install tidy==2\ntidy src", "tidy src"),
        (PYTHON, "python tools/headers.py", "python tools/headers.py"),
        ({"package.json": package({"cycles": "tidy src"})}, "npm run cycles", "npm run cycles"),
        ({"package.json": package({})}, "npx tidy src", "npx --no-install tidy src"),
        ({"go.mod": ""}, "go install example.org/cmd/tidy@v1\ntidy ./...", "tidy ./..."),
    ],
)
def test_what_ci_calls_lint_is_lint(files, step, expected):
    assert commands(profile_of({**files, **workflow(step, name="Style")}).lint) == [expected]
    assert commands(profile_of({**files, **workflow({"run": step, "name": "Lint it"})}).lint) == [
        expected
    ]
    assert expected not in commands(
        profile_of({**files, **workflow(step, name="Lint and test")}).lint
    )


@pytest.mark.parametrize(
    "step",
    [
        "tidy src",  # Nothing installs it.
        "uv run tidy --fix src",
        "uv run tidy $FILES",
        "uv run tidy --version",
        "uv run twine upload dist/a.whl",
        "python -m pip check",
        {"run": "uv run tidy", "name": "Generate the parser"},
    ],
)
def test_not_all_that_a_lint_job_runs_is_a_check(step):
    assert checks({**PYTHON, **workflow(step, name="Lint")}) == []


@pytest.mark.parametrize(
    ("name", "found"), [("Static analysis", ["tidy"]), ("Collect static files", [])]
)
def test_static_files_are_not_static_analysis(name, found):
    step = {"run": "uv run tidy", "name": name}
    assert commands(profile_of({**PYTHON, **workflow(step)}).lint) == found


def test_an_unknown_linter_runs_beside_the_known_ones():
    files = {
        "package.json": package(
            {"lint": "eslint .", "lint:css": "tidy", "build": "pack && packlint"}
        )
    }
    assert checks({**files, **workflow("npm run lint", "npm run lint:css", "npm run build")}) == [
        "lint: npm run lint",
        "lint: npm run lint:css",
        "build: npm run build",
    ]


def test_it_does_not_stand_in_for_the_main_linter():
    files = {"package.json": package({"lint": "eslint ."}), **workflow("npx htmllint")}
    assert checks(files) == ["lint: npx --no-install htmllint", "lint: npm run lint"]


@pytest.mark.parametrize(
    ("files", "step", "installs"),
    [
        (PYTHON, "uv run tidy", False),
        ({"package.json": package({})}, "npx tidy", False),
        (PYTHON, "uvx --from other tidy", False),
        (PYTHON, "uvx tidy", True),
        ({"go.mod": ""}, "go install example.org/cmd/tidy@v1\ntidy", True),
    ],
)
def test_a_package_is_never_guessed_from_the_name_of_a_program(files, step, installs):
    found = profile_of({**files, **workflow(step, name="Lint")})
    assert any("tidy" in command for command in commands(found.setup)) is installs
