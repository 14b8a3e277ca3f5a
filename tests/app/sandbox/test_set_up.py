"""Set-up alone has a way out, and the registry credentials. Services run beside the checks."""

import asyncio
import shutil
from contextlib import asynccontextmanager
from ipaddress import ip_network

import pytest

from guardrails.trust import may_reach
from pipeline.ports.sandbox import SetUpFailed
from tests.app.sandbox.bench import commit, sandbox, workbench

TOKEN = "registry-password-1"
CREDENTIALS = {
    "sandbox_setup_env": {
        "local/*": {"NPM_TOKEN": TOKEN},
        "other/*": {"OTHER_TOKEN": "not-for-this-one"},
    }
}
LOOPBACK = {"sandbox_allow": (ip_network("127.0.0.1/32"),)}
GET = "python3 -c \"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{}/package').read().decode())\""
TUNNEL = (
    'python3 -c "import http.client as h, os; '
    "c = h.HTTPConnection(os.environ['https_proxy'][7:]); "
    "c.set_tunnel('127.0.0.1', {}); c.request('GET', '/tunnelled'); "
    'print(c.getresponse().read().decode())"'
)


NOT_PUBLIC = """
127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 224.0.0.1
255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1::1 2001::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused_however_it_is_written(address):
    assert not may_reach(address, [])


def test_public_and_listed_addresses_are_allowed_and_a_listing_opens_nothing_else():
    listed = [ip_network("10.1.0.0/16")]

    assert all(
        may_reach(address, listed)
        for address in ("8.8.8.8", "2606:4700::1", "10.1.2.3", "::ffff:10.1.2.3")
    )
    assert not may_reach("10.2.0.1", listed)


@asynccontextmanager
async def registry():
    """Yields its port, and the first line of each request."""
    requests = []

    async def answer(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0])
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ninstalled")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], requests


async def test_set_up_reaches_a_listed_address_and_the_checks_do_not(tmp_path):
    async with registry() as (port, requests):
        steps = {
            "setup": [GET.format(port) + " > got", TUNNEL.format(port)],
            "lint": ["grep installed got", GET.format(port)],
        }
        async with workbench(tmp_path, settings=LOOPBACK, **steps) as (bench, head):
            assert [check.status for check in await bench.try_out(head)] == ["passed", "failed"]

    assert requests == ["GET /package HTTP/1.1", "GET /tunnelled HTTP/1.1"]


@pytest.mark.parametrize("fetch", [GET, TUNNEL])
async def test_set_up_is_refused_an_unlisted_address_and_says_how_to_list_it(tmp_path, fetch):
    async with (
        registry() as (port, requests),
        workbench(tmp_path, setup=[fetch.format(port)]) as (bench, head),
    ):
        with pytest.raises(
            SetUpFailed, match=r"Refused as not public: 127\.0\.0\.1.*FRANKIE_SANDBOX_ALLOW"
        ):
            await bench.environment(head)

    assert requests == []


async def test_a_repositorys_credentials_reach_its_set_up_and_nothing_after(tmp_path):
    setup = [
        f'[ ${{#NPM_TOKEN}} = {len(TOKEN)} -a -z "$OTHER_TOKEN" ] && echo "$NPM_TOKEN" > ~/.npmrc'
    ]
    async with (
        workbench(tmp_path, settings=CREDENTIALS, setup=setup) as (bench, head),
        sandbox(bench, head, await bench.environment(head)) as box,
    ):
        seen = await box.call("shell", command="env; cat ~/.npmrc /proc/*/environ", seconds=100)

    assert "PATH=" in seen["output"] and TOKEN not in seen["output"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("echo $NPM_TOKEN > .npmrc", r"left a registry credential in:\n.*\.npmrc"),
        ("echo $NPM_TOKEN; false", "redacted"),
    ],
)
async def test_a_set_up_that_leaves_or_prints_a_credential_fails_without_showing_it(
    tmp_path, step, cause
):
    async with workbench(tmp_path, settings=CREDENTIALS, setup=[step]) as (bench, head):
        with pytest.raises(SetUpFailed, match=cause) as failure:
            await bench.environment(head)

    assert TOKEN not in str(failure.value)
    assert list((tmp_path / "home/environments").iterdir()) == []


async def test_an_environment_is_built_again_once_the_operator_has_upgraded_a_toolchain(tmp_path):
    node = tmp_path / "tools/bin/node"
    node.parent.mkdir(parents=True)
    seen = []
    settings = {"sandbox_toolchains": (tmp_path / "tools",)}
    for version in ("9", "10"):
        node.write_text(f"#!/bin/sh\necho {version}")
        node.chmod(0o755)
        shutil.rmtree(tmp_path / "repo", ignore_errors=True)
        async with workbench(tmp_path, settings=settings, setup=["node > $VIRTUAL_ENV/node"]) as (
            bench,
            head,
        ):
            seen.append(
                (bench.sandboxes.folder_of(await bench.environment(head)) / "venv/node").read_text()
            )

    assert seen == ["9\n", "10\n"]


async def test_an_environment_is_built_once_for_its_inputs_and_no_later_work_can_change_it(
    tmp_path,
):
    async with workbench(tmp_path, setup=["date +%N > $VIRTUAL_ENV/built"]) as (bench, head):
        environment = await bench.environment(head)
        built = bench.sandboxes.folder_of(environment) / "venv/built"
        stamp = built.read_text()
        async with sandbox(bench, head, environment) as box:
            assert (
                "Read-only"
                in (await box.call("shell", command="echo > $VIRTUAL_ENV/built", seconds=100))[
                    "output"
                ]
            )
        assert (await bench.environment(head), built.read_text()) == (environment, stamp)

    commit(tmp_path / "repo", {"requirements.txt": "six"})
    async with workbench(
        tmp_path, {"README.md": "new"}, setup=["date +%N > $VIRTUAL_ENV/built"]
    ) as (bench, head):
        assert await bench.environment(head) != environment


SERVER = "python3 -m http.server 8123 --bind 127.0.0.1"


@pytest.mark.parametrize("service", [SERVER, f"(sleep 0.3; {SERVER}) &"])
async def test_a_service_in_the_foreground_or_background_is_up_for_every_check(tmp_path, service):
    async with workbench(
        tmp_path, services=["echo up > package", service], lint=[GET.format(8123)] * 2
    ) as (
        bench,
        head,
    ):
        assert [check.status for check in await bench.try_out(head)] == ["passed", "passed"]


async def test_a_service_that_does_not_start_is_named(tmp_path):
    async with workbench(tmp_path, services=["echo no disk; false"], test=["true"]) as (
        bench,
        head,
    ):
        [check] = await bench.try_out(head)

    assert check.status == "failed"
    assert "The service `echo no disk; false` did not start." in check.detail


async def test_the_tests_do_not_see_what_a_linter_has_mended(tmp_path):
    async with workbench(
        tmp_path, {"code": "wrong"}, lint=["echo right > code"], test=["grep right code"]
    ) as (
        bench,
        head,
    ):
        assert [check.status for check in await bench.try_out(head)] == ["passed", "failed"]


PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """import os, zipfile

def wheel(folder, name, content):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as file:
        file.writestr(name, content)
        metadata = "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n"
        file.writestr("calc-1.dist-info/METADATA", metadata)
        file.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        file.writestr("calc-1.dist-info/RECORD", f"{name},,\\n")
    return "calc-1-py3-none-any.whl"

build_wheel = lambda folder, *rest: wheel(folder, "calc.py", open("src/calc.py").read())
build_editable = lambda folder, *rest: wheel(folder, "calc.pth", os.path.abspath("src"))
"""


async def test_the_checks_import_the_tree_on_trial_even_if_set_up_installs_a_copy(tmp_path):
    files = {
        "lib/pyproject.toml": PYPROJECT,
        "lib/backend.py": BACKEND,
        "lib/src/calc.py": "print('old')",
    }
    files["install"] = "uv pip install ./lib"
    async with (
        workbench(tmp_path, files, setup=["sh install"]) as (bench, head),
        sandbox(bench, head, await bench.environment(head)) as box,
    ):
        seen = await box.call(
            "shell",
            command="sed -i s/old/new/ lib/src/calc.py; python -c 'import calc'",
            seconds=100,
        )

    assert seen["output"] == "new"


async def test_caches_and_what_set_up_left_stay_out_of_the_change_even_if_the_model_adds_everything(
    tmp_path,
):
    litter = (
        "mkdir .pytest_cache __pycache__; "
        "touch .pytest_cache/a __pycache__/a .coverage wanted; git add -A"
    )
    async with (
        workbench(tmp_path, setup=["mkdir vendor; touch vendor/a"]) as (bench, head),
        sandbox(bench, head, await bench.environment(head)) as box,
    ):
        await box.call("shell", command=litter, seconds=100)
        assert await bench.repo.changed_paths(head, await bench.repo.apply(head, box.patch)) == [
            "wanted"
        ]
