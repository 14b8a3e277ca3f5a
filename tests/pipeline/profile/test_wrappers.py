import pytest

from tests.pipeline.profile.repos import PYPROJECT, checks, commands, package, profile_of, workflow

PYTHON = {"pyproject.toml": PYPROJECT, "cart/__init__.py": ""}


def test_a_safe_wrapper_is_kept_and_its_tools_decide_its_kind() -> None:
    makefile = "RUN ?= uv run\nverify: quick\nquick:\n\t@$(RUN) mypy cart\n"
    assert checks({**PYTHON, "Makefile": makefile, **workflow("make verify")}) == [
        "typecheck: make verify"
    ]


def test_a_wrapper_of_several_kinds_is_taken_apart() -> None:
    script = '#!/bin/sh\nFILES="cart tests"\nruff check $FILES\nmypy $FILES\npytest "$@"\n'
    assert checks({**PYTHON, "bin/check": script, **workflow("bin/check -q")}) == [
        "lint: ruff check cart tests",
        "typecheck: mypy cart tests",
        "test: pytest -q",
    ]


@pytest.mark.parametrize(
    "hazard",
    [
        "git push origin main",
        "twine upload dist/*",
        "$(MAKE) ship",
        "rm -rf cart",
        "rm -rf ~/.cache",
        "sed -i s/a/b/ pyproject.toml",
        "echo 2 > pyproject.toml",
        "python tools/finish.py",
        "if true; then kubectl delete ns cart; fi",
        "docker compose up -d",
        "pip install attrs",
        "$(MAKE) test",
    ],
)
def test_a_wrapper_that_does_harm_or_needs_a_network_gives_way_to_its_tool(hazard: str) -> None:
    files = {
        "Makefile": f"test:\n\tpytest -q\n\t{hazard}\nship:\n\tnpm publish\n",
        "tools/finish.py": "run(['git', 'push'])",
    }
    assert checks({**PYTHON, **files, **workflow("make test")}) == ["test: pytest -q"]


def test_clearing_build_products_is_harmless() -> None:
    assert checks({**PYTHON, "Makefile": "test:\n\trm -rf dist\n\tpytest\n"}) == ["test: make test"]


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"lint": "eslint --fix src"}, "lint: npx --no-install eslint src"),
        ({"lint": "prettier --write ."}, "lint: npx --no-install prettier --check ."),
        ({"test": "mocha", "posttest": "npm publish"}, "test: npx --no-install mocha"),
        ({"test": "run-s t:*", "t:a": "mocha", "t:b": "git push"}, "test: npm run t:a"),
        ({"test": "jest -u"}, "test: CI=true npx --no-install jest"),
    ],
)
def test_npm_scripts_never_rewrite_or_publish(scripts: dict[str, str], expected: str) -> None:
    assert checks({"package.json": package(scripts)}) == [expected]


@pytest.mark.parametrize(
    ("manifest", "step", "expected"),
    [
        ("pyproject.toml", "black .", "lint: black --check ."),
        ("Cargo.toml", "cargo +nightly fmt", "lint: cargo fmt --all --check"),
        ("Cargo.toml", "cargo nextest run", "test: cargo test --workspace"),
        ("go.mod", 'test -z "$(gofmt -l .)"', "lint: gofmt -l . | (! grep .)"),
        ("go.mod", "go test $(go list ./...)", "test: go test ./..."),
        ("pom.xml", "mvn verify deploy", "test: mvn --offline test"),
        (
            "build.gradle",
            "./gradlew build publish",
            "test: gradle --offline --continue --rerun-tasks test",
        ),
        ("Gemfile", "bundle exec rubocop -A", "lint: bundle exec rubocop"),
    ],
)
def test_a_form_that_cannot_be_used_becomes_the_plain_one(
    manifest: str, step: str, expected: str
) -> None:
    assert expected in checks({manifest: "", "Cargo.lock": "", **workflow(step)})


@pytest.mark.parametrize(
    ("step", "files"),
    [
        (
            "tox -e py311",
            {
                "tox.ini": "[testenv]\ndeps =\n  freezegun\n  py27: mock\n"
                "commands = pytest {posargs:-q}"
            },
        ),
        (
            "tox",
            {
                "tox.ini": "[testenv]\ndeps = freezegun\n"
                "commands = {env:RUNNER:} pytest {posargs:{env:OPTIONS:-q}}"
            },
        ),
        (
            "tox -f unit",
            {"tox.toml": '[env.unit-a]\ndeps = ["freezegun"]\ncommands = [["pytest", "-q"]]'},
        ),
        (
            "nox -s unit-3.12",
            {
                "noxfile.py": "def unit(s):\n s.install('freezegun')\n"
                " s.run('pytest', '-q', *s.args)"
            },
        ),
        (
            "hatch run t:go",
            {
                "hatch.toml": '[envs.t]\ndependencies = ["freezegun"]\n'
                'scripts.go = "pytest -q {args}"'
            },
        ),
        (
            "just unit",
            {
                "justfile": 'flag := "-q"\nunit: get\n  pytest {{flag}}\n'
                "get:\n  pip install freezegun"
            },
        ),
        (
            "task unit",
            {"Taskfile.yml": "tasks:\n  unit:\n    cmds: [pip install freezegun, pytest -q]"},
        ),
    ],
)
def test_a_runner_that_cannot_work_offline_gives_its_command_and_its_needs(
    step: str, files: dict[str, str]
) -> None:
    found = profile_of({**PYTHON, **files, **workflow(step)})
    assert commands(found.test) == ["pytest -q"]
    assert found.setup[0].command == "uv pip install freezegun"


def test_pre_commit_hooks_become_pinned_checks_that_mend_nothing() -> None:
    hooks = """
        repos:
          - repo: ruff
            rev: v0.5.1
            hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}, {id: end-of-file-fixer}]
    """
    found = profile_of({**PYTHON, ".pre-commit-config.yaml": hooks})
    assert commands(found.lint) == ["ruff check .", "ruff format --check ."]
    assert found.setup[0].command == "uv pip install ruff==0.5.1"


def test_a_hook_from_a_collection_is_not_pinned_to_the_collections_version() -> None:
    hooks = "repos: [{repo: pre-commit/pre-commit-hooks, rev: v2.1.0, hooks: [{id: flake8}]}]"
    found = profile_of({**PYTHON, ".pre-commit-config.yaml": hooks})
    assert found.setup[0].command == "uv pip install flake8"


def test_a_rake_task_is_known_by_what_it_runs() -> None:
    files = {"Gemfile": "", "Rakefile": "RuboCop::RakeTask.new(:inspect)\ntask audit: [:inspect]\n"}
    assert checks({**files, **workflow("bundle exec rake audit")}) == [
        "lint: bundle exec rake audit"
    ]


def test_a_wrapper_over_two_ecosystems_gets_both_set_up() -> None:
    files = {"Makefile": "test-%:\n\tpytest\n\tcd api && go test ./...\n", "api/go.mod": ""}
    found = profile_of({**PYTHON, **files, **workflow("make test-all")})
    assert [(step.cwd, step.command) for step in found.test] == [
        (".", "PYTHONPATH=. pytest"),
        ("api", "go test ./..."),
    ]
    assert found.setup[-1].command == "go mod download"


@pytest.mark.parametrize(
    "rakefile",
    [
        'task spec: "SPEC.rdoc"\nRake::TestTask.new("test:all")\ntask default: %w[spec test:all]\n',
        'task default: :spec\ntask "spec" do\n  sh "#{FileUtils::RUBY} -w spec/all.rb"\nend\n',
    ],
)
def test_minitest_is_run_through_its_rake_task(rakefile: str) -> None:
    assert checks({"Gemfile": "", "Rakefile": rakefile, **workflow("bundle exec rake")}) == [
        "test: bundle exec rake"
    ]


def test_a_bundle_for_browsers_is_built_with_the_rest() -> None:
    scripts = {
        "build": "run-p build:*",
        "build:node": "babel src -d lib",
        "build:browser": "rollup -c",
        "test": "mocha",
    }
    found = profile_of({"package.json": package(scripts), **workflow("npm run build", "npm test")})
    assert commands(found.build) == ["npm run build"]


def test_npms_own_options_do_not_reach_the_tools_in_its_script():
    files = {"package.json": package({"pretest": "eslint .", "test": "tap"})}
    files |= workflow("npm test --foreground-scripts --prefix . -- --no-color")
    assert "test: npx --no-install tap --no-color" in checks(files)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (
            "brittle test/*.test.js",
            ["lint: npx --no-install eslint .", "test: npx --no-install brittle test/*.test.js"],
        ),
        ("brittle cart.js test/*.test.js", ["lint: npm run test"]),
    ],
)
def test_an_unknown_program_that_a_test_script_gives_only_tests_is_their_runner(script, found):
    files = {"package.json": package({"pretest": "eslint .", "test": script})}
    assert checks(files | {"cart.js": "", "test/cart.test.js": ""}) == found


def test_a_projects_own_test_module_is_run_as_a_module():
    files = {"pyproject.toml": PYPROJECT, "cart/test/__main__.py": ""}
    files |= workflow("python -bb -m cart.test", "python -m cart.test --client=curl")
    assert checks(files) == ["test: python -m cart.test"]
