"""serverless.yml, deployed to ministack by osls, and the simulator's world joined to it."""

import asyncio
import os
import shutil
import subprocess
import sysconfig
import zipfile
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from app.aws.parameters import PRIVATE_KEY, all_parameters, store_parameters
from app.aws.stack import Stack, outputs
from app.store.dynamodb import DynamoStore
from evals.world import SHORT_WAIT
from tests.aws.emulator import ROOT, Emulator, free_port, make, variables
from tests.aws.gateway import Gateway
from tests.aws.rights import Rights

NAME = "frankie-prod"

# Each function's Python reads this at its start, and so shares the simulator's clock, which jumps
# over waits. Tokens and signatures keep real time, as they do on one machine.
SKIPPING_CLOCK = """import os, sys, time
real, file = time.time, os.path.join(os.path.dirname(__file__), "skipped")
def skipping():
    caller = sys._getframe(1).f_globals["__name__"]
    if not caller.startswith(("app.clock", "app.aws.stack", "handlers.aws")):
        return real()
    with open(file) as skipped:
        return real() + float(skipped.read())
time.time = skipping
"""


@dataclass(frozen=True)
class Deployment:
    emulator: Emulator
    stack: Stack
    rights: Rights
    folder: Path
    port: int  # The gateway's, which the functions call.


def deploy(emulator, folder):
    make(".cache/webhook.zip", "deploy/node_modules/ready")
    port = free_port()
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text(SKIPPING_CLOCK)
    (folder / "site/skipped").write_text("0")
    _copy_service(folder, f"http://127.0.0.1:{port}")
    options = (ROOT / ".cache/webhook.params").read_text().split()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "SLS_TELEMETRY_DISABLED": "1",
        **variables(emulator.url),
    }
    command = [ROOT / "scripts/osls", "deploy", *options]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    [schedule] = emulator.account.call("events", "list_rules")["Rules"]
    # A story says when there is a sweep.
    emulator.account.call("events", "disable_rule", Name=schedule["Name"])
    stack = Stack.named(emulator.account, NAME)
    return Deployment(emulator, stack, Rights(stack), folder, port)


def _copy_service(folder, gateway):
    """Changed only where ministack falls short: it runs no image, and has no DNS firewall."""
    service = yaml.safe_load((ROOT / "serverless.yml").read_text())
    service["resources"].remove("${file(deploy/dns-firewall.yml)}")
    del service["provider"]["ecr"]
    for name, function in service["functions"].items():
        path = [str(folder / "site")]
        image = function.pop("image", None)
        if image:
            function.update(
                handler=image["command"][0],
                runtime="${param:runtime}",
                package={"artifact": "code.zip"},
            )
            path.append(sysconfig.get_path("purelib"))
        more = {
            "PYTHONPATH": ":".join(path),
            "AWS_ENDPOINT_URL": gateway,
            "AWS_SDK_UA_APP_ID": name,
        }
        function["environment"] = function.get("environment", {}) | more
    (folder / "serverless.yml").write_text(yaml.safe_dump(service))
    shutil.copytree(
        ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("node_modules")
    )
    (folder / ".cache").mkdir()
    shutil.copy(ROOT / ".cache/webhook.zip", folder / ".cache")
    with zipfile.ZipFile(folder / "code.zip", "w") as code:
        for package in ("guardrails", "pipeline", "app", "handlers"):
            for file in (ROOT / package).rglob("*"):
                code.write(file, file.relative_to(ROOT))


class Cloud:
    """One story's use of the deployment."""

    def __init__(self, deployment, world, folder):
        self.world = world
        self.stack = deployment.stack
        self.account = deployment.stack.account
        self.gateway = Gateway(deployment.emulator.url, folder, deployment.port)
        self.gateway.function_url = urlsplit(outputs(self.account, NAME)["WebhookUrl"]).netloc
        self.gateway.checks_rights = True
        self.gateway.on_message = self._note_timer
        self._deployment = deployment
        self._timers = []

    @asynccontextmanager
    async def running(self):
        self._empty()
        self.skip(0)
        settings = {
            n: v
            for n, v in self.world.environment().items()
            if n.startswith(("FRANKIE_", "ANTHROPIC_"))
        }
        del settings["FRANKIE_HOME"], settings["FRANKIE_PRIVATE_KEY_FILE"]
        self.configure(**settings, **{PRIVATE_KEY: self.world.github.private_key.decode()})
        self.world.github.webhook_url = f"{self.gateway.url}/webhook"
        with closing(DynamoStore(self.stack)) as self.store:
            async with self.gateway.running():
                yield self

    def configure(self, **settings):
        store_parameters(self.account, NAME, settings)

    def set_variable(self, function, name, value):
        named = {"FunctionName": self.stack.function(function)}
        environment = self.account.call("lambda", "get_function_configuration", **named)[
            "Environment"
        ]
        changed = {"Variables": environment["Variables"] | {name: value}}
        self.account.call("lambda", "update_function_configuration", **named, Environment=changed)

    def skip(self, seconds):
        clock = self.world.clock
        site = self._deployment.folder / "site"
        clock.skip(seconds)
        (site / "next").write_text(repr(clock._skipped))
        (site / "next").replace(site / "skipped")

    async def sweep(self):
        answer = await asyncio.to_thread(
            self.account.call, "lambda", "invoke", FunctionName=f"{NAME}-sweep"
        )
        assert "FunctionError" not in answer, answer["Payload"]

    async def settle(self, sweeping=False):
        """Run until all is done, skipping short waits. Unless `sweeping`, only messages wake."""
        async with asyncio.timeout(600):
            while True:
                due = await self._next_due(sweeping)
                if due is None or due >= self.world.clock.now() + SHORT_WAIT:
                    return
                self.skip(due - self.world.clock.now() + 2)

    @property
    def steps(self):
        claims = (
            call
            for call in self.gateway.calls
            if call.caller == "step" and b"#attempts :one" in call.body
        )
        return sum(call.status == 200 for call in claims)

    def log(self, function):
        pages = self.account.pages(
            "logs", "filter_log_events", logGroupName=f"/aws/lambda/{NAME}-{function}"
        )
        lines = []
        for page in pages:
            for event in page["events"]:
                lines += event["message"].splitlines()
        return lines

    async def _next_due(self, sweeping):
        github = self.world.github
        now = self.world.clock.now
        while True:
            self._ring_timers()
            before = (len(github.calls), len(github.deliveries)) if not github.tasks else None
            due = min(
                (row.due_at for row in await self.store.rows() if row.due_at is not None),
                default=None,
            )
            if (
                before == (len(github.calls), len(github.deliveries))
                and not github.tasks
                and not 0 < (due or 0) <= now()
            ):
                return due
            if sweeping and await self.store.due(now()):
                await self._sweep_for_a_step()
            await asyncio.sleep(0.25)

    async def _sweep_for_a_step(self):
        before = self.steps
        await self.sweep()
        while self.steps == before and await self.store.due(self.world.clock.now()):
            await asyncio.sleep(0.25)

    def _note_timer(self, message):
        delay = message.get("DelaySeconds")
        if delay:
            self._timers.append((self.world.clock.now() + delay, message["MessageBody"]))

    def _ring_timers(self):
        """ministack's queue keeps real time."""
        for timer in [timer for timer in self._timers if timer[0] <= self.world.clock.now()]:
            self._timers.remove(timer)
            self.account.call(
                "sqs", "send_message", QueueUrl=self.stack.queue, MessageBody=timer[1]
            )

    def _empty(self):
        call = self.account.call
        pages = self.account.pages
        stack = self.stack
        self.configure(**dict.fromkeys(all_parameters(self.account, NAME), ""))
        call("sqs", "purge_queue", QueueUrl=stack.queue)
        for page in pages("dynamodb", "scan", TableName=stack.table):
            for item in page["Items"]:
                key = {"pk": item["pk"], "sk": item["sk"]}
                call("dynamodb", "delete_item", TableName=stack.table, Key=key)
        for page in pages("s3", "list_objects_v2", Bucket=stack.bucket):
            for found in page.get("Contents", ()):
                call("s3", "delete_object", Bucket=stack.bucket, Key=found["Key"])
