"""The runtimes, servers, variables and preparing steps that a repository declares."""

import json
import subprocess

import pytest

from pipeline.errors import UserError
from pipeline.profile import config_file
from pipeline.profile.runtimes import from_npm_range
from tests.pipeline.profile.repos import PYPROJECT, checks, commands, package, profile_of, workflow

PYTHON = {"pyproject.toml": PYPROJECT, "tests/test_a.py": "def test_a(): ..."}
VOLTA = package({"test": "mocha"}, volta={"node": "24.13.0"})
NODE = {"package.json": package({"test": "mocha"})}
CONFIG = ".frankie/config.yml"


def uses(action, **inputs):
    return {"uses": action, "with": {name.replace("_", "-"): inputs[name] for name in inputs}}


def matrix_of(*versions):
    step = uses("actions/setup-python@v5", python_version="${{ matrix.py }}")
    return workflow(step, "pytest", strategy={"matrix": {"py": versions}})


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        (PYTHON, []),
        (PYTHON | {".python-version": "3.13.1\n"}, ["python 3.13.*"]),
        (PYTHON | {".tool-versions": "nodejs 20\npython 3.12.1 # new"}, ["python 3.12.*"]),
        (PYTHON | {"mise.toml": '[tools]\npython = "3.9"'}, ["python 3.9.*"]),
        (
            PYTHON | {"pyproject.toml": PYPROJECT + 'requires-python = "~=3.12"'},
            ["python >=3.12,<4"],
        ),
        (PYTHON | matrix_of("3.9", "3.13", "pypy3.10", "3.15-dev"), ["python >=3.9,<3.14"]),
        (PYTHON | matrix_of("3.9") | {".python-version": "3.13"}, ["python 3.13.*"]),
        (PYTHON | workflow("pytest", container="python:3.10-slim"), ["python 3.10.*"]),
        (PYTHON | {"requirements.txt": "psycopg2==2.9\n"}, ["libpq"]),
        (PYTHON | {"requirements.txt": "psycopg2-binary\n"}, []),
        (PYTHON | workflow("sudo apt-get install -y ffmpeg other", "pytest"), ["ffmpeg"]),
        (NODE, ["nodejs"]),
        (NODE | {".nvmrc": "v22.3.0"}, ["nodejs 22.*"]),
        (NODE | {".nvmrc": "lts/iron"}, ["nodejs 20.*"]),
        (NODE | workflow(uses("pnpm/setup@v1", runtime="node@26"), "npm test"), ["nodejs 26.*"]),
        (
            {
                "package.json": package({"test": "mocha"}, workspaces=["a"]),
                "a/package.json": package({}, engines={"node": ">=22"}),
            },
            ["nodejs >=22"],
        ),
        ({"package.json": VOLTA}, ["nodejs 24.*"]),
        ({"package.json": VOLTA, ".nvmrc": "22"}, ["nodejs 22.*"]),
        ({"package.json": package({"test": "mocha"}, engines={"node": ">= 22"})}, ["nodejs >=22"]),
        (
            {"package.json": package({"test": "mocha"}, packageManager="pnpm@11.1.0")},
            ["nodejs >=22.13"],
        ),
        (
            NODE | {".devcontainer.json": '// A comment\n{"image": "x/javascript-node:1-18",}'},
            ["nodejs 18.*"],
        ),
        ({"go.mod": "module a\n\ngo 1.24.1\n"}, ["go >=1.24.1"]),
        (
            {"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.80"'},
            ["rust 1.80.*"],
        ),
        ({"Cargo.toml": "", "rust-toolchain": "stable"}, ["rust"]),
        ({"pom.xml": "", ".java-version": "21"}, ["maven", "openjdk 21.*"]),
    ],
)
def test_runtimes_and_libraries_come_from_the_repositorys_own_word(files, packages):
    assert list(profile_of(files).packages) == packages


@pytest.mark.parametrize(
    ("written", "conda"),
    [
        ("^20.19 || >=22", ">=20.19,<21|>=22"),
        ("18.x", "18.*"),
        (">=16 <21", ">=16,<21"),
        ("16 - 20", ">=16,<21"),
        ("~20.1.2", ">=20.1.2,<20.2"),
        (">=3.8, !=3.9.*, <=3.12", ">=3.8,!=3.9.*,<3.13"),
        ("*", ""),
    ],
)
def test_a_range_is_put_in_condas_form(written, conda):
    assert from_npm_range(written) == conda


def test_the_settings_add_packages_and_variables_and_replace_a_version():
    settings = "packages: [nodejs 24.*, ffmpeg]\nenv: {PORT: 80, DEBUG: true}"
    found = profile_of(NODE | {".nvmrc": "20", CONFIG: settings})
    assert found.packages == ("nodejs 24.*", "ffmpeg")
    assert found.env == {"PORT": "80", "DEBUG": "true"}


@pytest.mark.parametrize("spec", ["mine::python", "https://x.example/a.conda", "a[url=b]", "../a"])
def test_a_repository_cannot_name_a_channel(spec):
    with pytest.raises(UserError, match="cannot name a channel"):
        profile_of({CONFIG: json.dumps({"packages": [spec]})})


POSTGRES = {
    "image": "postgres:16-alpine",
    "env": {"POSTGRES_USER": "shop", "POSTGRES_DB": "shop_test"},
    "ports": ["5433:5432"],
}


def test_a_jobs_service_is_started_with_its_user_database_and_port():
    env = {"DATABASE_URL": "postgres://shop:pw@db:5433/shop_test", "KEY": "${{ secrets.KEY }}"}
    found = profile_of(PYTHON | workflow("pytest", services={"db": POSTGRES}, env=env))
    assert found.packages == ("postgresql 16.*",)
    assert found.services[-1].command == "createdb -h localhost -p 5433 -U shop -- shop_test"
    assert found.env["DATABASE_URL"] == "postgres://shop:pw@localhost:5433/shop_test"
    assert "KEY" not in found.env


def test_a_port_that_ci_would_choose_is_the_servers_own():
    step = {"run": "pytest", "env": {"REDIS_PORT": "${{ job.services.redis.ports[6379] }}"}}
    services = {"db": POSTGRES, "redis": {"image": "redis", "ports": ["6379"]}}
    assert checks(PYTHON | workflow(step, services=services)) == ["test: REDIS_PORT=6379 pytest"]


COMPOSE = """
    services:
      db: {image: "mysql:8", environment: ["MYSQL_DATABASE=${NAME:-other}"]}
      cache: {image: redis}
      ui: {image: phpmyadmin}
"""


@pytest.mark.parametrize(
    ("step", "packages"),
    [
        ("docker compose up -d db ui", ["mysql-server 8.*", "mysql-client"]),
        ("docker-compose -f compose.yml up cache", ["redis-server"]),
        ("docker run -d -p 27017:27017 mongo:7", ["mongodb"]),
        ("sudo systemctl start postgresql.service", ["postgresql"]),
        (uses("someone/setup-postgres@v1", postgres_version="15"), ["postgresql 15.*"]),
        ("docker compose build", []),
    ],
)
def test_a_step_can_start_a_server_too(step, packages):
    found = profile_of(PYTHON | {"compose.yml": COMPOSE} | workflow(step, "pytest"))
    assert list(found.packages) == packages


def test_compose_takes_its_values_from_the_dot_env_file():
    files = {"compose.yml": COMPOSE, ".env": "NAME=shop"}
    found = profile_of(PYTHON | files | workflow("docker compose up db", "pytest"))
    assert "CREATE DATABASE `shop`" in found.services[-1].command


def test_the_steps_before_the_tests_become_builds_unless_they_serve_fetch_or_report():
    ci = workflow(
        "cp .env.example .env",
        "python manage.py runserver &",
        "curl -O https://example.com/a",
        "python --version",
        "poetry run python manage.py migrate",
        "pytest",
        "python manage.py flush",
    )
    assert checks(PYTHON | {"manage.py": "", ".env.example": ""} | ci) == [
        "build: cp .env.example .env",
        "build: python manage.py migrate",
        "test: pytest",
    ]


def test_a_type_check_comes_after_the_steps_that_prepare_for_it():
    ci = workflow("touch local_settings.py", "mypy shop")
    assert checks(PYTHON | ci)[:2] == ["build: touch local_settings.py", "typecheck: mypy shop"]


def test_copilots_set_up_steps_serve_where_ci_runs_no_tests():
    steps = [uses("actions/setup-python@v5", python_version="3.13"), {"run": "pip install hoopla"}]
    job = {"services": {"db": POSTGRES}, "steps": [*steps, {"run": "alembic upgrade head"}]}
    copilot = json.dumps({"on": "workflow_dispatch", "jobs": {"copilot-setup-steps": job}})
    found = profile_of(PYTHON | {".github/workflows/copilot-setup-steps.yml": copilot})
    assert found.packages == ("python 3.13.*", "postgresql 16.*")
    assert "uv pip install hoopla" in commands(found.setup)
    assert commands(found.build) == ["alembic upgrade head"]


def test_a_leg_that_uses_sqlite_starts_no_sql_server():
    legs = {"matrix": {"db": ["sqlite", "postgres"]}}
    assert (
        profile_of(PYTHON | workflow("pytest", services={"db": POSTGRES}, strategy=legs)).services
        == ()
    )


def test_the_roots_compose_file_serves_only_where_ci_runs_no_tests():
    files = PYTHON | {"compose.yml": "services: {cache: {image: redis}}"}
    assert profile_of(files).packages == ("redis-server",)
    assert profile_of(files | workflow("pytest")).packages == ()


def test_a_step_in_another_language_is_not_read_as_shell():
    step = {"shell": "python", "run": "from os import environ"}
    assert checks(PYTHON | workflow("pip install from", step, name="Lint")) == [
        "test: python -m pytest"
    ]


def test_each_package_of_one_project_keeps_its_own_tests():
    found = profile_of(
        PYTHON | workflow("pytest ./api/tests", "pytest sdk/tests/", "pytest api/tests")
    )
    assert [(step.command, step.paths) for step in found.test] == [
        ("pytest ./api/tests", ("api/*",)),
        ("pytest sdk/tests/", ("sdk/*",)),
    ]


def test_a_django_project_that_never_names_pytest_is_tested_by_django():
    assert checks(PYTHON | {"manage.py": ""}) == ["test: python manage.py test"]


def test_tests_do_not_wait_behind_a_linter():
    scripts = {"pretest": "eslint .", "test": "node generate.js && rollup -c && mocha"}
    assert checks({"package.json": package(scripts), "generate.js": ""}) == [
        "lint: npx --no-install eslint .",
        "build: node generate.js",
        "build: npx --no-install rollup -c",
        "test: npx --no-install mocha",
    ]


def test_a_repositorys_own_test_script_is_its_test_command():
    ci = workflow("python tests/runtests.py -v")
    assert checks({"tests/runtests.py": ""} | ci) == ["test: python tests/runtests.py -v"]


def test_a_switch_for_tests_that_need_a_network_is_dropped():
    assert checks(PYTHON | workflow("pytest --integration -v")) == ["test: pytest -v"]


def test_a_substitution_among_a_launchers_options_does_not_garble_the_command():
    ci = workflow("uvx --python $(cat .python-version-default) ruff check", name="Lint")
    assert commands(profile_of(PYTHON | ci).lint) == ["ruff check"]


def test_a_hook_sees_only_the_files_that_pre_commit_would_give_it(tmp_path):
    hooks = """
        exclude: |
          (?x)^(
            vendor/  # Not ours.
            | old\\.py
          )
        repos: [{repo: flake8, hooks: [{id: flake8, exclude: ^tests/}]}]
    """
    [step] = profile_of(PYTHON | {".pre-commit-config.yaml": hooks}).lint
    script = (
        "mkdir vendor tests; touch a.py a.md old.py vendor/b.py tests/c.py; "
        f"git init -q; git add .; {step.command.replace('flake8', 'echo')}"
    )
    ran = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout == "a.py\n"


def test_a_plan_that_is_written_as_settings_reads_back_the_same():
    found = profile_of(PYTHON | workflow("pytest", services={"db": POSTGRES}, env={"A": "1.10"}))
    written = config_file.written(found)
    assert config_file.written(profile_of({CONFIG: written})) == written


@pytest.mark.parametrize(
    ("path", "settings", "plugins"),
    [
        ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = settings", " pytest-django"),
        ("pytest.ini", "[pytest]\naddopts =\n  -q\n  --cov=cart", " pytest-cov"),
        ("setup.cfg", "[tool:pytest]\nasyncio_mode = auto", " pytest-asyncio"),
        ("pyproject.toml", PYPROJECT + '[tool.pytest]\naddopts = ["-nauto"]', " pytest-xdist"),
        ("setup.cfg", "[other]\nDJANGO_SETTINGS_MODULE = settings\ntimeout = 5", ""),
    ],
)
def test_the_plugins_that_pytests_settings_call_for_are_installed(path, settings, plugins):
    profile = profile_of(PYTHON | {path: settings})
    assert commands(profile.setup)[-1] == f"uv pip install pytest{plugins}"


def test_a_linter_that_ci_runs_after_a_build_is_run_after_it():
    scripts = {"format": "prettier --check .", "build": "tsup", "lint": "eslint ."}
    files = {"package.json": package(scripts)}
    files |= workflow("npm run format", "npm run build", "npm run lint")

    assert checks(files) == ["lint: npm run format", "build: npm run build", "lint: npm run lint"]
    stated = {CONFIG: config_file.written(profile_of(files))}
    assert checks(stated) == checks(files)


def test_pnpm_comes_at_the_version_that_ci_installs():
    files = NODE | {"pnpm-lock.yaml": "lockfileVersion: '9.0'"}
    files |= workflow(uses("pnpm/action-setup@v4", version="9"), "pnpm test")
    assert commands(profile_of(files).setup)[0] == "npm install -g pnpm@9"


HATCH = """
[tool.hatch.envs.default]
dependencies = ["pytest<8", "faker"]
[tool.hatch.envs.test.scripts]
all = "pytest"
"""


@pytest.mark.parametrize("ci", [{}, workflow("hatch run test:all")])
def test_hatchs_test_environment_inherits_the_default_ones_dependencies(ci):
    profile = profile_of(PYTHON | {"pyproject.toml": PYPROJECT + HATCH} | ci)
    assert commands(profile.setup)[0] == "uv pip install 'pytest<8' faker"
