"""What set-up rests on, and how its products reach a sandbox."""

import asyncio

import pytest

from pipeline.profile.model import RepoStep
from pipeline.verification.installs import describe
from tests.app.sandbox.bench import sandbox, workbench
from tests.pipeline.verification.test_runners import SETTINGS

FILES = {"pins.txt": "1", "src/a.c": "a", "src/b.c": "b", "unread.py": "", "README.md": ""}
INSTALL = 'git status -s && cat pins.txt README.md > "$VIRTUAL_ENV/pins"'
BUILD = "mkdir out && cat src/*.c > out/all && ! grep broken out/all"


async def test_a_build_is_no_part_of_the_install_and_is_run_again_for_a_tree_that_differs(tmp_path):
    show = [("lint", RepoStep("cat out/all"))]
    async with workbench(tmp_path, FILES, setup=[INSTALL, BUILD]) as (bench, head):
        read = await bench.install("env", head)
        more = await bench.repo.write(head, {"src/c.c": b"c"})
        broken = await bench.repo.write(head, {"src/a.c": b"broken"})
        results = [await bench.run(tree, "env", show) for tree in (more, head, broken)]

    assert read == ["README.md", "pins.txt"]
    assert [ran.output for [ran] in results[:2]] == ["abc", "ab"]
    assert results[2][0].output.startswith("Building the project failed.")


def test_an_install_fits_a_tree_with_the_same_manifests_and_inputs():
    blobs = dict.fromkeys([*FILES, "package.json"], "old")
    install = describe("env", ["README.md", "pins.txt", "src/a.c", "src/b.c"], blobs)

    for path in ("unread.py", "README.md", "new.py"):
        assert install.fits(blobs | {path: "new"})
    for path in ("pins.txt", "package.json", "web/package.json", "src/c.c"):
        assert not install.fits(blobs | {path: "new"})


async def test_what_a_sandbox_does_to_set_ups_products_reaches_no_other(tmp_path):
    setup = ["mkdir -p node_modules/a node_modules/b && echo one > node_modules/a/index.js"]
    async with workbench(tmp_path, setup=setup) as (bench, head):
        environment = await bench.environment(head)
        spoil = "echo two >> node_modules/a/index.js && rm -r node_modules/b && echo done"
        look = "cat node_modules/a/index.js && ls node_modules"
        outputs = []
        for command in (spoil, look):
            async with sandbox(bench, head, environment) as one:
                outputs.append((await one.call("shell", command=command, seconds=100))["output"])

    assert [output.split() for output in outputs] == [["done"], ["one", "a", "b"]]


async def test_products_that_are_a_link_show_nothing_of_the_machine(tmp_path):
    secrets = tmp_path / "secrets"
    secrets.mkdir()
    (secrets / "key").write_text("")
    async with workbench(tmp_path, setup=["true"]) as (bench, head):
        environment = await bench.environment(head)
        products = bench.sandboxes.folder_of(environment) / "products"
        products.rename(tmp_path / "moved")
        products.symlink_to(secrets)
        async with sandbox(bench, head, environment) as one:
            listing = await one.call("shell", command="ls", seconds=100)

    assert listing["output"].split() == ["README.md"]


async def test_no_more_checks_run_at_once_than_the_machine_has_room_for(tmp_path):
    check = [("lint", RepoStep("date +%s%N; sleep 0.3; date +%s%N"))]
    async with workbench(tmp_path, settings={"sandbox_checks_at_once": 1}) as (bench, head):
        environment = await bench.environment(head)
        results = await asyncio.gather(*(bench.run(head, environment, check) for _ in range(2)))

    first, second = sorted(list(map(int, ran.output.split())) for [ran] in results)
    assert first[1] <= second[0]


BACKEND = """import shutil, zipfile

def build_editable(folder, *_, **__):
    shutil.copy("ext.c", "ext.so")
    with zipfile.ZipFile(f"{folder}/ext-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("ext-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: ext\\nVersion: 1")
        wheel.writestr("ext-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("ext-1.dist-info/RECORD", "")
    return "ext-1-py3-none-any.whl"
"""
BUILT_BY_INSTALLING = {
    "python": (
        "sh install",  # A command that names uv would have pip fetched from a registry.
        {
            "install": "uv pip install -q -e ./lib",
            "lib/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
            'backend-path = ["."]',
            "lib/backend.py": BACKEND,
        },
        "lib/ext.c",
    ),
    "node": (
        "npm install --offline --no-audit --no-package-lock",
        {"package.json": '{"scripts": {"prepare": "cp lib/ext.ts lib/ext.so"}}'},
        "lib/ext.ts",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("ecosystem", BUILT_BY_INSTALLING)
async def test_what_installing_builds_of_the_project_is_built_for_each_tree(tmp_path, ecosystem):
    install, files, source = BUILT_BY_INSTALLING[ecosystem]
    files = files | {source: "old"}
    async with workbench(tmp_path, files, SETTINGS, setup=[install]) as (bench, head):
        environment = await bench.environment(head)
        changed = await bench.repo.write(head, {source: b"new"})
        [ran] = await bench.run(changed, environment, [("lint", RepoStep("cat lib/ext.so"))])

    assert ran.output == "new"
