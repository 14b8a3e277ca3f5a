"""What every sandbox promises: bubblewrap, and the Lambda handler under AWS's runtime emulator."""

import asyncio
import base64
import random
import subprocess
import uuid
import zipfile
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import replace
from functools import partial

import pytest

from app.git.clone import Clone
from app.sandbox.bubblewrap import Bubblewrap
from app.sandbox.lambda_transport import LambdaSandboxes
from app.settings import Settings
from evals.world import until
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.sandbox import SetUp, SetUpFailed, Source
from pipeline.profile.model import RepoStep
from tests.aws.emulator import account_at, free_port
from tests.aws.gateway import Gateway
from tests.aws.tenants import is_running

pytestmark = pytest.mark.slow
on_lambda = pytest.mark.parametrize("sandboxes", ["lambda"], indirect=True)

TOKEN = "registry-token-1234"


@pytest.fixture
async def gateway(aws, tmp_path):
    async with Gateway(aws.url, tmp_path).running() as gateway:
        yield gateway


@pytest.fixture(params=["bubblewrap", "lambda"])
def sandboxes(request, tmp_path):
    variables = {"acme/*": {"NPM_TOKEN": TOKEN, "UV_FIND_LINKS": "wheels", "UV_OFFLINE": "1"}}
    settings = Settings.model_construct(home=tmp_path / "home", sandbox_setup_env=variables)
    if request.param == "lambda":
        stack = request.getfixturevalue("aws").storage()
        yield LambdaSandboxes(
            replace(stack, account=account_at(request.getfixturevalue("gateway").url)), settings
        )
    else:
        with closing(Bubblewrap(settings)) as bubblewrap:
            yield bubblewrap


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    git = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    git(["git", "init"])
    (folder / "wheels").mkdir()
    for name in (
        "pip",
        "setuptools",
        "wheel",
    ):  # Set-up asks for these, and the tests have no registry.
        with zipfile.ZipFile(folder / f"wheels/{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(
                f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
            )
            wheel.writestr(
                f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
            )
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    for text in ("an old line\n", "one\n"):
        (folder / "a.txt").write_text(text)
        git(["git", "add", "."])
        git(["git", "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-m", text])
    return Clone(folder / ".git")


@pytest.fixture
def source(clone):
    return Source("HEAD", partial(clone.bundle, "HEAD"))


@pytest.fixture
async def opened(sandboxes, source):
    async with AsyncExitStack() as stack:
        yield lambda environment=None, **more: stack.enter_async_context(
            aclosing(sandboxes.open(source, environment, **more))
        )


@pytest.fixture
async def sandbox(opened):
    return await opened()


async def shell(sandbox, command, seconds=120):
    return (await sandbox.call("shell", command=command, seconds=seconds))["output"]


def plan(source, *commands, id="1-2-abc"):
    return SetUp(id, "acme/calc", source, tuple(map(RepoStep, commands)), 120)


async def test_it_holds_the_tree_with_its_history_and_none_of_the_hosts_variables(sandbox):
    assert (
        await shell(sandbox, "cat a.txt; git rev-list --all --count; env | grep -c AWS_ || true")
        == "one\n2\n0"
    )


async def test_the_patch_holds_every_change_and_gives_the_same_tree_elsewhere(
    clone, opened, sandbox
):
    await sandbox.call("edit", path="a.txt", old="one", new="één")
    await sandbox.call("write", path="new/b.txt", content="two\n")
    await shell(sandbox, r"printf '\0\377' > c.bin; git add c.bin; touch untracked")

    files = await clone.files(await clone.apply("HEAD", sandbox.patch))
    assert [files[path] for path in ("a.txt", "new/b.txt", "c.bin")] == [
        "één\n".encode(),
        b"two\n",
        b"\0\xff",
    ]
    assert (
        await shell(await opened(patch=sandbox.patch), "cat a.txt; ls")
        == "één\na.txt\nc.bin\nnew\nwheels"
    )


async def test_files_last_from_call_to_call_and_never_reach_another_sandbox(opened, sandbox):
    await shell(sandbox, "echo kept > ~/note; echo kept > /tmp/note")

    assert await shell(sandbox, "cat ~/note /tmp/note") == "kept\nkept"
    assert await shell(await opened(), "cat ~/note /tmp/note 2>/dev/null") == "[exit status 1]"


async def test_a_patch_past_lambdas_payload_limit_goes_both_ways(clone, opened, sandbox):
    await shell(
        sandbox,
        "python3 -c 'import random, os; os.write(1, random.Random(1).randbytes(5 << 20))' "
        "> big; git add big",
    )

    assert len(base64.b64encode(sandbox.patch)) > 6 << 20
    assert (await clone.files(await clone.apply("HEAD", sandbox.patch)))["big"] == random.Random(
        1
    ).randbytes(5 << 20)
    assert await shell(await opened(patch=sandbox.patch), "wc -c < big") == str(5 << 20)


async def test_a_patch_that_does_not_apply_is_refused(opened):
    with pytest.raises(Blocked, match="could not lay out"):
        await shell(await opened(patch=b"nonsense"), "true")


async def test_a_command_stops_at_its_limit_and_leaves_nothing_running(sandbox):
    name = uuid.uuid4().hex
    output = await shell(
        sandbox, f"(setsid bash -c 'exec -a {name} sleep 200' &); echo began; sleep 200", seconds=2
    )

    assert "began" in output and "time limit" in output
    assert not is_running(name)


async def test_cancelling_a_call_kills_its_command_and_keeps_the_earlier_work(sandbox):
    name = uuid.uuid4().hex
    await sandbox.call("write", path="a.txt", content="two\n")
    call = asyncio.create_task(
        shell(sandbox, f"echo three > a.txt; exec -a {name} sleep 200", seconds=200)
    )
    await until(lambda: is_running(name))

    call.cancel()
    await asyncio.wait([call])
    await until(lambda: not is_running(name))
    assert await shell(sandbox, "cat a.txt") == "two"


async def test_a_sandbox_that_dies_is_put_back_as_it_was(sandbox):
    await sandbox.call("write", path="a.txt", content="two\n")

    answer = await sandbox.call(
        "shell", command="echo three > a.txt; kill -INT $PPID; sleep 100", seconds=120
    )

    assert "put back" in answer["error"]
    assert await shell(sandbox, "cat a.txt") == "two"


async def test_set_up_makes_an_environment_that_work_can_use_and_cannot_change(
    sandboxes, source, opened
):
    tool = (
        'echo "echo installed ${#NPM_TOKEN}" > $VIRTUAL_ENV/bin/tool; '
        "chmod +x $VIRTUAL_ENV/bin/tool"
    )
    assert not await sandboxes.has("1-2-abc")
    await sandboxes.set_up(plan(source, tool, "mkdir node_modules; echo left > node_modules/x"))
    await sandboxes.set_up(plan(source, "echo a second try does not replace the first"))

    assert await sandboxes.has("1-2-abc")
    for _ in range(2):
        sandbox = await opened("1-2-abc")
        output = await shell(
            sandbox, 'tool; cat node_modules/x; python -c "print(6 * 7)"; echo "[$NPM_TOKEN]"'
        )
        assert output == f"installed {len(TOKEN)}\nleft\n42\n[]"
        await shell(sandbox, "rm $VIRTUAL_ENV/bin/tool node_modules/x")


async def test_a_failed_set_up_says_why_without_the_credentials_and_keeps_nothing(
    sandboxes, source
):
    with pytest.raises(SetUpFailed, match=r"refused \[redacted\]"):
        await sandboxes.set_up(plan(source, "echo refused $NPM_TOKEN; false"))

    assert not await sandboxes.has("1-2-abc")


async def test_a_service_answers_each_check(opened):
    port = free_port()
    wait = f"until echo > /dev/tcp/127.0.0.1/{port}; do sleep 0.1; done"
    sandbox = await opened(
        services=(RepoStep(f"python3 -m http.server -b 127.0.0.1 {port} & {wait}"),)
    )
    command = (
        f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET /a.txt\\n\\n' >&3; tail -1 <&3 > $OUT/page"
    )

    for _ in range(2):
        answer = await sandbox.call(
            "check", command=command, cwd=".", seconds=120, env={"OUT": "{reports}"}
        )
        assert (answer["exit"], answer["reports"]) == (0, {"page": "one\n"})


@on_lambda
async def test_a_recycled_machine_is_laid_out_again_and_says_so(gateway, sandbox):
    await shell(sandbox, "echo two > a.txt; touch ~/lost")
    gateway.tenants.recycle()

    output = await shell(sandbox, "cat a.txt; ls ~")

    assert output.startswith("two\n[The sandbox was laid out afresh")
    gateway.tenants.recycle()
    with pytest.raises(Unavailable, match="between two checks"):
        await sandbox.call("check", command="test -e built", cwd=".", seconds=120, env={})


@on_lambda
@pytest.mark.parametrize(
    "refusal", [(429, "TooManyRequestsException"), (409, "ResourceConflictException")]
)
async def test_a_throttle_or_an_inactive_function_is_a_wait(gateway, sandbox, refusal):
    gateway.refusal = refusal
    with pytest.raises(Unavailable):
        await shell(sandbox, "true")

    gateway.refusal = None
    assert await shell(sandbox, "cat a.txt") == "one"


@on_lambda
async def test_an_environment_that_has_just_expired_is_a_wait(opened):
    with pytest.raises(Unavailable, match="404"):
        await shell(await opened("1-2-expired"), "true")


async def test_a_service_that_detaches_is_awaited_and_a_commands_daemon_is_killed(opened):
    name = uuid.uuid4().hex
    port = free_port()
    serve = f"sleep 0.5; exec python3 -m http.server {port} --bind 127.0.0.1"
    sandbox = await opened(services=[RepoStep(f"setsid -f env -i PATH=$PATH sh -c '{serve}'")])
    detach = f"setsid -f env -i /bin/bash -c 'exec -a {name} /bin/sleep 100'"
    wait = f"until grep -qs '^{name}' /proc/[0-9]*/cmdline; do sleep 0.01; done"

    for command in (f"{detach}; {wait}", "true"):
        connect = f"{command}; : </dev/tcp/127.0.0.1/{port} && echo connected"
        assert (await sandbox.call("shell", command=connect, seconds=60))["output"] == "connected"
        assert not is_running(name)


@on_lambda
async def test_the_stand_in_for_lambda_lacks_what_lambda_may_lack(sandbox):
    probe = "import ctypes; c = ctypes.CDLL(None); print(c.prctl(36, 1), c.syscall(434, 1, 0))"
    command = f"python3 -c '{probe}'; ls /dev"

    answer = await sandbox.call("shell", command=command, seconds=60)

    assert answer["output"].split() == ["-1", "-1", "null", "random", "urandom", "zero"]
