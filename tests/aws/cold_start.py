"""Time the webhook function from a cold interpreter to its first answer: `make cold-start`.

It runs the real zip beside a boto3, as on Lambda, and stores a signed trigger in ministack.
"""

import hmac
import json
import resource
import statistics
import subprocess
import tempfile
import time
import uuid
import zipfile
from pathlib import Path

from app.aws.parameters import store_parameters
from pipeline.run import TRIGGER
from tests.aws.emulator import ROOT, TOOLS, emulating, variables

RUNS = 21
TARGET = 0.6
SECRET = "benchmark"
PROGRAM = """import json, os, sys
from handlers.aws.webhook import handle
print(handle(json.load(sys.stdin), None)["statusCode"], flush=True)
os._exit(0)
"""


def event():
    subject = {"repository": {"id": 1, "full_name": "acme/calc"}, "pull_request": {"number": 2}}
    body = json.dumps(
        {"action": "labeled", "label": {"name": TRIGGER}, "installation": {"id": 3}, **subject}
    )
    headers = {
        "x-github-event": "pull_request",
        "x-github-delivery": str(uuid.uuid4()),
        "x-hub-signature-256": "sha256="
        + hmac.digest(SECRET.encode(), body.encode(), "sha256").hex(),
    }
    return {
        "rawPath": "/webhook",
        "requestContext": {"http": {"method": "POST"}},
        "headers": headers,
        "body": body,
    }


def once(code, env):
    """The seconds on the clock, and of CPU."""
    began = time.perf_counter()
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    answer = subprocess.check_output(
        [TOOLS / "python", "-c", PROGRAM], input=json.dumps(event()), cwd=code, env=env, text=True
    )
    assert answer == "202\n"
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    with tempfile.TemporaryDirectory() as folder, emulating(Path(folder)) as aws:
        code = Path(folder, "code")
        zipfile.ZipFile(ROOT / ".cache/webhook.zip").extractall(code)
        stack = aws.storage()
        store_parameters(
            aws.account, stack.name, {"FRANKIE_WEBHOOK_SECRET": SECRET, "FRANKIE_APP_ID": "1"}
        )
        env = variables(aws.url) | {
            "STACK": stack.name,
            "TABLE": stack.table,
            "BUCKET": stack.bucket,
            "QUEUE": stack.queue,
        }
        once(code, env)  # For the emulator's own first time.
        wall, cpu = zip(*(once(code, env) for _ in range(RUNS)), strict=True)
    for name, times in (("clock", wall), ("CPU", cpu)):
        print(
            f"{name}: median {statistics.median(times):.3f} s, "
            f"from {min(times):.3f} to {max(times):.3f}, {RUNS} runs"
        )
    raise SystemExit(statistics.median(wall) >= TARGET)


if __name__ == "__main__":
    main()
