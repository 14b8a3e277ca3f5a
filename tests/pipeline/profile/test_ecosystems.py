import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.profile.detect import is_manifest
from tests.pipeline.profile.repos import PYPROJECT, checks, commands, package, profile_of, workflow

UNITTEST = """import unittest
import cart
class T(unittest.TestCase):
    def test_it(self): self.assertTrue(cart)
"""
RAKE = "Rake::TestTask.new\ntask default: :test\n"
PYTEST = {"tests/test_cart.py": "def test_it(): ..."}


@pytest.mark.parametrize(
    "layout",
    [
        {"cart.py": "", "test_cart.py": UNITTEST},
        {"cart.py": "", "tests/test_cart.py": UNITTEST},
        {"cart.py": "", "tests/__init__.py": "", "tests/test_cart.py": UNITTEST},
        {"cart.py": "", "tests/unit/cart_test.py": UNITTEST, "tests/testing_tools.py": ""},
        {
            "src/cart/__init__.py": "",
            "tests/test_cart.py": UNITTEST,
            "pyproject.toml": '[project]\nname = "cart"',
        },
        {
            "cart.py": "",
            "tests/test_cart.py": UNITTEST,
            **workflow("python -m unittest discover -s tests"),
        },
    ],
)
def test_unittest_needs_no_set_up_and_really_finds_the_tests(
    layout: dict[str, str], tmp_path: Path
) -> None:
    for path, text in layout.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    found = profile_of(layout)
    [step] = found.test
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    ran = subprocess.run(
        ["bash", "-c", step.command], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert found.setup == ()
    assert ran.returncode == 0
    assert "Ran 1 test" in ran.stderr


def test_unittest_starts_in_each_folder_that_is_not_a_package() -> None:
    found = profile_of({"tests/a/test_a.py": UNITTEST, "tests/b/test_b.py": UNITTEST})
    assert commands(found.test) == [f"python -m unittest discover -s tests/{name}" for name in "ab"]


def test_python_installs_the_test_extra_and_the_plugins_that_its_options_need() -> None:
    settings = "[project.optional-dependencies]\ntest = []\ndocs = []\n"
    settings += '[tool.pytest.ini_options]\naddopts = "--cov"'
    found = profile_of({"pyproject.toml": PYPROJECT + settings, **PYTEST})
    assert commands(found.setup) == [
        "uv pip install -e '.[test]'",
        "uv pip install pytest pytest-cov",
    ]
    assert commands(found.test) == ["python -m pytest"]


def test_python_installs_what_its_ci_installs_but_not_the_runners() -> None:
    ci = workflow(
        "sudo apt-get install gcc",
        "pip install -U pip tox -r ci/pins.txt 'freezegun<2'",
        "pytest -q",
    )
    found = profile_of({"pyproject.toml": PYPROJECT, "ci/pins.txt": "", **ci})
    assert commands(found.setup)[:2] == [
        "uv pip install -r ci/pins.txt 'freezegun<2'",
        "uv pip install -e .",
    ]


@pytest.mark.parametrize(
    ("lock", "start"), [("uv.lock", "uv sync --inexact"), ("poetry.lock", "uvx poetry install")]
)
def test_a_lock_file_chooses_the_installer(lock: str, start: str) -> None:
    assert (
        profile_of({"pyproject.toml": PYPROJECT, lock: "", **PYTEST})
        .setup[0]
        .command.startswith(start)
    )


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": '{"scripts": {"test": "node --test"}}'}, "npm run test"),
        ({"package.json": "{}", "test/cart.js": "require('node:test')"}, "node --test"),
        ({"cart.test.mjs": "import test from 'node:test'"}, "node --test"),
    ],
)
def test_node_without_dependencies_needs_no_set_up(files: dict[str, str], command: str) -> None:
    assert (profile_of(files).setup, checks(files)) == ((), [f"test: {command}"])


def test_the_placeholder_test_script_is_no_test() -> None:
    assert (
        checks({"package.json": package({"test": 'echo "Error: no test specified" && exit 1'})})
        == []
    )


@pytest.mark.parametrize(
    ("manager", "installed"),
    [
        ("pnpm@9.1.0+sha512.ab", "pnpm@9.1.0"),
        ("yarn@1.22.1", "yarn@1.22.1"),
        ("yarn@4.2.0", "@yarnpkg/cli-dist@4.2.0"),
    ],
)
def test_the_package_manager_is_installed_at_its_pinned_version(
    manager: str, installed: str
) -> None:
    found = profile_of({"package.json": package({"test": "mocha"}, packageManager=manager)})
    assert found.setup[0].command == f"npm install -g {installed}"
    assert commands(found.test) == [f"{manager[:4]} run test"]


@pytest.mark.parametrize(
    ("files", "set_up", "test"),
    [
        ({"go.mod": ""}, "go mod download", "go test ./..."),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch", "cargo test --workspace"),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw --batch-mode", "./mvnw --offline test"),
        (
            {"build.gradle": "", "gradlew": ""},
            "./gradlew --no-daemon",
            "./gradlew --offline --continue --rerun-tasks test",
        ),
        ({"Gemfile": "", "spec/cart_spec.rb": ""}, "bundle install", "bundle exec rspec"),
        (
            {"Gemfile": "gem 'minitest'", "spec/cart_spec.rb": "", "Rakefile": RAKE},
            "bundle install",
            "bundle exec rake",
        ),
    ],
)
def test_a_manifest_alone_gives_the_usual_commands(
    files: dict[str, str], set_up: str, test: str
) -> None:
    found = profile_of(files)
    assert set_up in found.setup[0].command
    assert commands(found.test) == [test]


def test_each_project_of_a_monorepo_has_its_folder_and_scope() -> None:
    found = profile_of(
        {
            "api/go.mod": "replace shared => ../shared\n",
            "shared/go.mod": "",
            "web/package.json": package({"test": "mocha"}),
            "examples/demo/go.mod": "",
        }
    )
    assert {step.cwd: step.paths for step in found.test} == {
        "api": ("api/*", "shared/*"),
        "shared": ("shared/*",),
        "web": ("web/*",),
    }
    assert [step.cwd for step in found.test if step.concerns(["shared/a/b.go"])] == [
        "api",
        "shared",
    ]


def test_a_workspace_is_set_up_once_at_its_root() -> None:
    member = package({"test": "mocha"})
    found = profile_of(
        {
            "package.json": '{"workspaces": ["lib/*"]}',
            "lib/a/package.json": member,
            "lib/b/package.json": member,
        }
    )
    assert [step.cwd for step in found.setup] == ["."]
    assert commands(found.test) == ["npm run test --workspaces --if-present"]


def workspace_under_nx():
    scripts = {"build": "vite build", "test": "vitest run"}
    return profile_of(
        {
            "package.json": package({}, workspaces=["lib/*", "examples/*"]),
            "examples/shop/package.json": package(scripts, dependencies={"cart": "*"}),
            "lib/cart/package.json": package(scripts, name="cart", dependencies={"money": "*"}),
            "lib/money/package.json": package(scripts, name="money"),
            **workflow("npx nx affected -t build", "npx nx affected -t test"),
        }
    )


def test_members_are_built_once_after_those_that_they_use_and_examples_not_at_all():
    assert [step.cwd for step in workspace_under_nx().build] == ["lib/money", "lib/cart"]


def test_a_member_is_tested_when_it_or_a_member_that_it_uses_changes():
    found = workspace_under_nx()

    def concerned(steps, path):
        return [step.cwd for step in steps if step.concerns([path])]

    assert concerned(found.test, "lib/money/index.js") == ["lib/money", "lib/cart"]
    assert concerned(found.test, "lib/cart/index.js") == ["lib/cart"]
    assert concerned(found.build, "lib/cart/index.js") == ["lib/money", "lib/cart"]


def test_manifests_of_every_ecosystem_are_known() -> None:
    manifests = "requirements/dev.txt a/uv.lock pnpm-lock.yaml go.sum Cargo.toml pom.xml"
    manifests += " build.gradle.kts a.gemspec"
    assert all(map(is_manifest, manifests.split()))
    assert not any(map(is_manifest, ["cart.py", "docs/requirements.md", "mypackage.json"]))


@pytest.mark.parametrize(
    ("settings", "command"), [('files = ["a"]', "mypy"), ("[tool.x]\npackages = []", "mypy .")]
)
def test_mypy_is_given_a_folder_unless_its_settings_name_one(settings: str, command: str) -> None:
    assert checks({"pyproject.toml": f"{PYPROJECT}[tool.mypy]\n{settings}"}) == [
        f"typecheck: {command}"
    ]


def test_of_two_java_builds_of_one_folder_the_one_in_ci_is_enough() -> None:
    found = profile_of({"pom.xml": "", "build.gradle": "", **workflow("gradle test")})
    assert not any("mvn" in command for command in commands(found.setup + found.build + found.test))


def test_a_go_linter_that_cannot_be_installed_does_not_fail_set_up(tmp_path: Path) -> None:
    _, install = profile_of({"go.mod": "", ".golangci.yml": "version: 2"}).setup
    assert (
        subprocess.run(["/bin/sh", "-c", install.command], env={"PATH": str(tmp_path)}).returncode
        == 0
    )
