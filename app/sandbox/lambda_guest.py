"""Inside a sandbox function: keep an executor running, and pass it each request.

The function has no rights and no secrets. All that it reads or writes outside itself goes by
presigned URLs. This module uses only the standard library.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from app.sandbox import executor
from app.sandbox.executor.processes import descendants, mark_descendants, marked

# Set-up and work must agree on it, as installed programs hold absolute paths.
ROOT = Path("/tmp/sandbox")
BUNDLE = str(ROOT / "source.bundle")
INLINE = 2 << 20  # Escaped once more, this still fits Lambda's 6 MB. More goes through S3.
STOP_POLL_SECONDS = 0.5

_PR_SET_CHILD_SUBREAPER = 36


class Guest:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._after = ""  # The call that this disk saw last.
        _adopt_orphans()

    def serve(self, event: dict[str, Any], memory_mb: int) -> dict[str, Any]:
        urls = event["urls"]
        is_warm = self._after == event["after"]
        self._after = ""
        try:
            order = json.loads(event.get("order") or _open(urls["order"]).read())
            with _stopping_at(urls["stop"]):
                error = "" if is_warm else self._start(order, urls, memory_mb)
                if error:
                    return {"checkout_failed": error}
                answer = self._ask(order["request"])
                if "keep" in urls and "error" not in json.loads(answer):
                    _keep_environment(urls["keep"])
            self._after = event["call"]
            return {"was_warm": is_warm, **_inline_or_uploaded(answer, urls["answer"])}
        except (BrokenPipeError, EOFError):
            _kill_all()
            return {"died": True}
        except OSError as error:
            return {"transfer_failed": str(error)}

    def _start(self, order: dict[str, Any], urls: dict[str, str], memory_mb: int) -> str:
        """Start an executor on a fresh copy of the tree. Returns the error, if there is one."""
        _kill_all()
        _restore(urls)
        python = getattr(sys, "_base_executable", sys.executable)  # Not Frankie's own environment.
        self._process = subprocess.Popen(
            executor.command(python, executor.__path__[0]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            preexec_fn=_keep_track_of_orphans,
        )
        limits = dict(order["limits"])
        limits["memory_mb"] = min(limits["memory_mb"], memory_mb * 9 // 10)
        start = {"root": str(ROOT), "env": {"PATH": os.environ["PATH"]}, **limits}
        answer = json.loads(self._ask(start, order["check_out"]))
        return str(answer.get("error", ""))

    def _ask(self, *messages: dict[str, Any]) -> bytes:
        assert self._process and self._process.stdin and self._process.stdout
        for message in messages:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()
        answer = self._process.stdout.readline()
        if not answer:
            raise EOFError
        return answer


def _restore(urls: dict[str, str]) -> None:
    """Download the source and the environment into an empty ROOT, whatever a crash left there."""
    subprocess.run(["sh", "-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', ROOT], capture_output=True)
    for name in ("work", "env", "home", "tmp"):
        (ROOT / name).mkdir(parents=True)
    _download(urls["source"], Path(BUNDLE))
    if "environment" in urls:
        archive = ROOT / "env.tar.gz"
        _download(urls["environment"], archive)
        _tar("-xzf", archive)
        archive.unlink()


def _keep_environment(url: str) -> None:
    _kill_all()
    archive = ROOT / "env.tar.gz"
    _tar("-I", "gzip -1", "-cf", archive, "env")
    with archive.open("rb") as stream:
        try:
            _put(url, stream, archive.stat().st_size, {"If-None-Match": "*"})
        except HTTPError as error:
            if error.code != 412:  # Else an earlier try has stored it, and that one stands.
                raise


def _tar(*arguments: str | Path) -> None:
    done = subprocess.run(["tar", "-C", ROOT, *arguments], capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace")[-500:])


def _inline_or_uploaded(answer: bytes, url: str) -> dict[str, str]:
    if len(answer) <= INLINE:
        return {"answer": answer.decode(errors="replace")}
    _put(url, answer, len(answer), {})
    return {}


@contextmanager
def _stopping_at(url: str) -> Iterator[None]:
    """Kill the commands once the object at `url` exists.

    Lambda runs on when its caller hangs up, so the caller makes that object to say that it has.
    """
    done = threading.Event()

    def watch() -> None:
        while not done.wait(STOP_POLL_SECONDS):
            with suppress(OSError), _open(url):
                if not done.is_set():
                    _kill_all()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _adopt_orphans() -> bool:
    """Ask to be the parent of orphans, as process 1 is under bubblewrap. Lambda refuses."""
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _keep_track_of_orphans() -> None:
    """See to it that a daemon can be found once its parent has gone."""
    if not _adopt_orphans():
        mark_descendants()


def _kill_all() -> None:
    while True:
        family = [*descendants(os.getpid()), *marked()]
        if not family:
            return
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()


def _open(request: str | Request) -> IO[bytes]:
    return urlopen(request, timeout=60)  # type: ignore[no-any-return]


def _download(url: str, file: Path) -> None:
    with _open(url) as response, file.open("wb") as stream:
        shutil.copyfileobj(response, stream)


def _put(url: str, body: bytes | IO[bytes], size: int, headers: dict[str, str]) -> None:
    headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream", **headers}
    _open(Request(url, body, headers, method="PUT")).close()
