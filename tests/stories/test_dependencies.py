"""The builder changes dependencies, and the lockfile that set-up resolves joins its change."""

import json
from dataclasses import dataclass, field
from ipaddress import ip_network

import pytest

from evals.replies import BUILDER, finish, hand_off, run, write
from evals.simulator.model.script import call, results
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, NEEDS_HUMAN, READY, SPEC, asked, sticky
from tests.registry import MANAGERS, Registry, run_manager, variables_for

pytestmark = pytest.mark.slow

INSTALL = call("dependencies_install")

NODE_TEST = """const {{ test }} = require("node:test");
const assert = require("node:assert");
test("{name}", () => assert.equal(require("../calc.js").{call}, {expected}));
"""
NODE_CALC = "exports.add = (a, b) => a + b;\n"
NODE_FILES = {
    "calc.js": NODE_CALC,
    "test/add.test.js": NODE_TEST.format(name="add", call="add(1, 2)", expected=3),
    ".gitignore": "node_modules\n.yarn\n",
}
ADD_DOUBLE_IN_NODE = write("calc.js", NODE_CALC + "exports.double = (n) => 2 * n;\n") + write(
    "test/double.test.js", NODE_TEST.format(name="double", call="double(4)", expected=8)
)
YARNRC = """nodeLinker: node-modules
unsafeHttpWhitelist: [127.0.0.1]
enableTelemetry: false
"""


def package_json(names, registry=None):
    package = {"name": "calc", "scripts": {"test": "node --test"}}
    if names:
        package["dependencies"] = dict.fromkeys(sorted(names), "^1.0.0")
    return json.dumps(package, indent=2) + "\n"


def pyproject(names, registry=None):
    dependencies = json.dumps([f"{name}>=1" for name in sorted(names)])
    return (
        '[project]\nname = "calc"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
        f"dependencies = {dependencies}\n"
    )


def poetry_project(names, registry):
    return pyproject(names) + (
        "[tool.poetry]\npackage-mode = false\n"
        f'[[tool.poetry.source]]\nname = "own"\nurl = "{registry.url}/simple"\n'
    )


@dataclass
class Kind:
    lockfile: str
    lock: str
    check: str  # As CI would run it.
    manifest: object = package_json
    files: dict = field(default_factory=dict)

    @property
    def is_python(self):
        return self.manifest is not package_json

    @property
    def manifest_path(self):
        return "pyproject.toml" if self.is_python else "package.json"


KINDS = {
    "uv": Kind("uv.lock", "uv lock", "uv lock --check", pyproject),
    "poetry": Kind("poetry.lock", "poetry lock", "poetry check --lock", poetry_project),
    "npm": Kind("package-lock.json", "npm install --no-audit", "npm ci --no-audit"),
    "pnpm": Kind("pnpm-lock.yaml", "pnpm install", "pnpm install --frozen-lockfile"),
    "yarn-1": Kind("yarn.lock", "yarn install", "yarn install --frozen-lockfile"),
    "yarn-4": Kind(
        "yarn.lock",
        "@yarnpkg/cli-dist install",
        "@yarnpkg/cli-dist install --immutable",
        files={".yarnrc.yml": YARNRC},
    ),
    "bun": Kind("bun.lock", "bun install", "bun install --frozen-lockfile"),
}


@pytest.fixture
async def registry(world):
    """The repository's own registry, and a mirror of it that the operator has set up."""
    async with Registry().running() as registry:
        for name in ("kept", "moved", "gone", "extra"):
            registry.publish(name, "1.0.0")
        await world.serve(
            sandbox_allow=(ip_network("127.0.0.1/32"),),
            sandbox_toolchains=(MANAGERS,),
            sandbox_setup_env={"*": variables_for(registry.mirror)},
        )
        yield registry


async def open_pr(world, registry, kind, names, folder):
    files = (FILES if kind.is_python else NODE_FILES) | kind.files
    files[kind.manifest_path] = kind.manifest(names, registry)
    locked = await run_manager(kind.lock, folder, files, registry.url)
    files[kind.lockfile] = (locked / kind.lockfile).read_text()
    return world.github.create_repo("acme/calc", files).open_pr(SPEC, "Add double")


async def build(world, pr):
    pr.repo.ci.jobs = {"test": "true"}
    pr.label(TRIGGER)
    await world.settle(seconds=220)


def print_versions(kind, *names):
    if kind.is_python:
        versions = ", ".join(f"__import__('{name}').version" for name in names)
        return run(f'python -c "print({versions})"')
    versions = ", ".join(f"require('{name}').version" for name in names)
    return run(f'node -e "console.log({versions})"')


@pytest.mark.parametrize("name", KINDS)
async def test_a_package_is_added_one_upgraded_and_one_removed_and_the_rest_stay(
    world, registry, tmp_path, name
):
    kind = KINDS[name]
    pr = await open_pr(world, registry, kind, ["kept", "moved", "gone"], tmp_path / "before")
    old_lock = pr.read(kind.lockfile)
    registry.publish("kept", "1.1.0")
    registry.publish("moved", "1.1.0")
    manifest = kind.manifest(["kept", "moved", "extra"], registry)
    world.script.will(
        BUILDER,
        write(kind.manifest_path, manifest) + call("dependencies_install", upgrade=["moved"]),
        print_versions(kind, "kept", "moved", "extra"),
        ADD_DOUBLE if kind.is_python else ADD_DOUBLE_IN_NODE,
        finish(),
    )
    await build(world, pr)

    installed, versions = (results(turn.request) for turn in asked(world, BUILDER)[1:3])
    assert installed.endswith(f"Updated, as part of your change: {kind.lockfile}.")
    assert versions.splitlines()[0] == "1.0.0 1.1.0 1.0.0"
    assert pr.labels == {READY}
    assert pr.read(kind.manifest_path) == manifest

    lock = pr.read(kind.lockfile)
    assert "gone" not in lock
    assert registry.mirror_origin not in lock
    assert lock.count(registry.url) == old_lock.count(registry.url)
    pushed = kind.files | {kind.manifest_path: manifest, kind.lockfile: lock}
    await run_manager(kind.check, tmp_path / "after", pushed, registry.url)


async def test_a_stale_lockfile_fails_a_check_and_a_first_dependency_is_really_installed(
    world, registry, tmp_path
):
    kind = KINDS["npm"]
    pr = await open_pr(world, registry, kind, [], tmp_path / "before")
    add_extra = write("package.json", package_json(["extra"]))
    world.script.will(BUILDER, ADD_DOUBLE_IN_NODE + add_extra, finish())
    world.script.will(
        BUILDER,
        INSTALL + print_versions(kind, "extra"),
        finish(),
        about="package-lock.json does not match its manifests",
    )
    await build(world, pr)

    assert results(asked(world, BUILDER)[-1].request).endswith("\n1.0.0")
    assert (pr.labels, len(pr.bot_commits)) == ({READY}, 1)
    entry = json.loads(pr.read("package-lock.json"))["packages"]["node_modules/extra"]
    assert (entry["version"], "resolved" in entry) == ("1.0.0", False)


async def test_a_change_may_move_the_dependencies_to_another_file(world, registry):
    files = FILES | {"requirements.txt": "kept\n"}
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC, "Add double")
    move = run("git rm -q requirements.txt") + write("requirements-dev.txt", "moved\n")
    moves = ADD_DOUBLE + move + INSTALL + print_versions(KINDS["uv"], "moved")
    world.script.will(BUILDER, moves, finish())
    await build(world, pr)

    assert results(asked(world, BUILDER)[-1].request).endswith("\n1.0.0")
    assert pr.labels == {READY}


async def test_the_builder_looks_up_versions_but_cannot_name_an_address(world, registry, pr):
    registry.publish("extra", "2.0.0")
    questions = [
        ("python", "extra"),
        ("python", "extra<2"),
        ("node", "extra"),
        ("node", f"extra@{registry.url}/npm/extra"),
    ]
    lookups = [call("dependency_versions", ecosystem=e, package=p) for e, p in questions]
    world.script.will(BUILDER, *lookups, hand_off("That is all."))
    await build(world, pr)

    newest, in_range, node, address = (results(turn.request) for turn in asked(world, BUILDER)[1:])
    assert (newest, in_range) == ("extra==2.0.0", "extra==1.0.0")
    assert '"latest": "2.0.0"' in node and '"1.0.0"' in node
    assert address.startswith("Wrong arguments")


async def test_a_change_can_move_to_another_package_manager(world, registry, tmp_path):
    pr = await open_pr(world, registry, KINDS["poetry"], ["kept"], tmp_path / "before")
    files = {"pyproject.toml": pyproject(["kept", "extra"])}
    locked = await run_manager("uv lock", tmp_path / "after", files, registry.url)
    files["uv.lock"] = (locked / "uv.lock").read_text()
    move = run("git rm -q poetry.lock")
    for path, text in files.items():
        move += write(path, text)
    shown = print_versions(KINDS["uv"], "kept", "extra")
    world.script.will(BUILDER, move + INSTALL, shown, ADD_DOUBLE, finish())
    await build(world, pr)

    assert results(asked(world, BUILDER)[2].request).startswith("1.0.0 1.0.0")
    assert (pr.labels, pr.read("poetry.lock")) == ({READY}, None)


async def test_a_package_that_is_gone_does_not_keep_out_the_others(world, registry):
    files = FILES | {"requirements.txt": "kept\nwithdrawn==1.0\n"}
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC)
    world.script.will(BUILDER, print_versions(KINDS["uv"], "kept"), ADD_DOUBLE, finish())
    await build(world, pr)

    assert results(asked(world, BUILDER)[1].request).startswith("1.0.0")
    assert pr.labels == {READY}


@pytest.mark.parametrize("name", ["npm", "pnpm", "yarn-1"])
async def test_a_dependency_that_is_gone_is_left_out_and_named(world, registry, tmp_path, name):
    pr = await open_pr(world, registry, KINDS[name], ["kept", "gone"], tmp_path / "before")
    del registry.tarballs["gone"]
    world.script.will(BUILDER, print_versions(KINDS[name], "kept"), ADD_DOUBLE_IN_NODE, finish())
    await build(world, pr)

    assert results(asked(world, BUILDER)[1].request).startswith("1.0.0")
    assert pr.labels == {READY}
    assert "could not be fetched, and were left out: gone" in sticky(pr)
    assert pr.read("package.json") == package_json(["kept", "gone"])


# Its new version has a rule that each test file breaks.
LINTER = """const files = require("kept").version < "1.1" ? [] : require("fs").readdirSync("test");
for (const file of files) console.log(`test/${file}:1: error: no licence header`);
process.exit(files.length);
"""


async def test_a_rule_that_is_newer_than_the_default_branch_is_not_held_against_a_change(
    world, registry
):
    registry.publish("kept", "1.1.0")
    registry.dates["kept", "1.1.0"] = "2999-01-01T00:00:00.000Z"
    package = json.loads(package_json(["kept"]))
    package["scripts"]["lint"] = "node lint.js"
    files = NODE_FILES | {"package.json": json.dumps(package), "lint.js": LINTER}
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC, "Add double")
    world.script.will(BUILDER, ADD_DOUBLE_IN_NODE, finish())
    await build(world, pr)

    assert pr.labels == {READY}
    assert "`npm run lint` in the sandbox: passed" in sticky(pr)


def remove_what_prepare_uses(world, *also):
    package = json.loads(package_json(["kept", "gone"]))
    package["scripts"]["prepare"] = "node generate.js"
    files = NODE_FILES | {"package.json": json.dumps(package), "generate.js": 'require("gone");'}
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC, "Add double")
    del package["dependencies"]["gone"]
    removal = write("package.json", json.dumps(package))
    world.script.will(BUILDER, ADD_DOUBLE_IN_NODE + removal, *also, finish())
    return pr


async def test_a_dependency_can_be_removed_together_with_its_use_in_an_install_script(
    world, registry
):
    pr = remove_what_prepare_uses(world, write("generate.js", 'require("kept");'))
    await build(world, pr)

    assert pr.labels == {READY}
    assert "`npm run prepare` in the sandbox: passed" in sticky(pr)


async def test_an_install_script_that_still_needs_a_removed_dependency_fails_a_check(
    world, registry
):
    pr = remove_what_prepare_uses(world)
    world.script.will(BUILDER, hand_off("Enough."), about="Cannot find module 'gone'")
    await build(world, pr)

    assert pr.labels == {NEEDS_HUMAN}
    assert pr.read("calc.js") == NODE_CALC


async def test_a_change_can_name_another_version_of_pnpm(world, registry, tmp_path):
    pr = await open_pr(world, registry, KINDS["pnpm"], ["kept"], tmp_path / "before")
    registry.publish_manager("pnpm", "10.1.0")
    package = json.loads(package_json(["kept"])) | {"packageManager": "pnpm@10.1.0"}
    upgrade = write("package.json", json.dumps(package)) + INSTALL
    which = run("pnpm exec printenv PUBLISHED_AS")
    world.script.will(BUILDER, upgrade, which, ADD_DOUBLE_IN_NODE, finish())
    await build(world, pr)

    assert results(asked(world, BUILDER)[2].request).startswith("10.1.0")
    assert pr.labels == {READY}
