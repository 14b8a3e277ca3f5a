"""ministack, on loopback."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from app.aws.account import Account, Refused
from app.aws.stack import Stack

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".cache/aws/bin"
REGION = "us-east-1"


def make(*targets):
    """One at a time, as tests run side by side."""
    with (ROOT / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["make", "-s", *targets], cwd=ROOT, check=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process_group(command, **options):
    process = subprocess.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def variables(url):
    """What points an AWS client at `url`, and at nothing else."""
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def account_at(url):
    return Account(
        endpoint_url=url, region_name=REGION, aws_access_key_id="test", aws_secret_access_key="test"
    )


@dataclass(frozen=True)
class Emulator:
    url: str

    @cached_property
    def account(self):
        return account_at(self.url)

    def storage(self):
        """A new stack of the deployment's table, bucket and queue."""
        name = f"frankie-{uuid.uuid4().hex[:8]}"
        template = yaml.safe_load((ROOT / "deploy/storage.yml").read_text())
        try:
            self.account.call(
                "cloudformation", "create_stack", StackName=name, TemplateBody=json.dumps(template)
            )
        except Refused as error:  # On a busy machine the client gives up waiting, and asks again.
            assert "already exists" in str(error)
        wait_for(lambda: self._status(name) != "CREATE_IN_PROGRESS")
        return Stack.named(self.account, name)

    def _status(self, name):
        return self.account.call("cloudformation", "describe_stacks", StackName=name)["Stacks"][0][
            "StackStatus"
        ]


@contextmanager
def emulating(folder, **more):
    make(".cache/aws/ready")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = {
        **variables(url),
        **dict.fromkeys(("HOME", "TMPDIR"), str(folder)),
        "PATH": os.environ["PATH"],
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/no-docker",
        **more,
    }
    with (folder / "ministack.log").open("w") as log:
        command = [TOOLS / "ministack"]
        with process_group(command, env=env, cwd=folder, stdout=log, stderr=log) as process:
            wait_for(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None, Path(log.name).read_text()
            yield Emulator(url)
