"""The program inside every sandbox: a JSON request in, a JSON answer out. It uses only the standard library.

It is no boundary: the code that it runs can tamper with it, so the worker trusts nothing that it says.
"""

import base64
import json
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

Answer = dict[str, Any]

MB = 1 << 20
PAGE_BYTES = 28_000
OUTPUT_KEPT = 2 * MB
OUTPUT_LIMIT = 200 * MB
PATCH_LIMIT = 20 * MB
CACHES = "__pycache__/ *.pyc .*_cache/ .hypothesis/ .coverage .coverage.* .tox/ .nox/ *.egg-info/ node_modules/"


class Refusal(Exception):
    pass


class Executor:
    """`root` holds the folders work, env, home and tmp. Set-up and later work must see them at the same paths."""

    def __init__(self, root: str, env: dict[str, str], memory_mb: int, processes: int, disk_mb: int) -> None:
        self.root, self.work, self.installed = Path(root), Path(root, "work"), Path(root, "env")
        self.env = _environment(self.root, env)
        self.memory, self.processes, self.disk = memory_mb * MB, processes, disk_mb * MB
        self.free_at_start = shutil.disk_usage(self.work).free
        self.base, self.patch = "", b""
        self.services: list[dict[str, Any]] = []
        self.spared = set(_children(os.getpid()))
        self.mentioned: set[bytes] = set()

    def handle(self, request: dict[str, Any]) -> Answer:
        operation = request.pop("operation")
        try:
            answer: Answer = getattr(self, f"do_{operation}")(**request)
            return answer | self._new_patch() if operation in ("write", "edit", "shell") else answer
        except (Refusal, OSError, ValueError) as error:
            return {"error": str(error).replace(f"{self.work}/", "")}

    def do_lay(self, bundle: str, patch: str = "", services: list[dict[str, Any]] | None = None) -> Answer:
        if (self.installed / "products").is_dir():
            subprocess.run(["cp", "-a", "--reflink=auto", f"{self.installed}/products/.", self.work], check=False)
        self._git("init", "-q", "--template=", "-b", "work")
        info = self.work / ".git/info"
        info.mkdir()
        (info / "attributes").write_text(
            "* -text -eol -filter -ident -working-tree-encoding\n"
        )  # Bytes stay as stored.
        self.base = self._git("bundle", "unbundle", bundle).split()[0].decode()
        self._git("reset", "-q", "--hard", self.base)
        (info / "exclude").write_bytes(b"\n".join([*CACHES.encode().split(), *(b"/" + p for p in self._untracked())]))
        self.patch, self.services = base64.b64decode(patch), services or []
        if self.patch:
            self._git("apply", "--index", "--whitespace=nowarn", stdin=self.patch)
        return {}

    def do_set_up(self, steps: list[dict[str, Any]], seconds: float, env: dict[str, str], proxy: str = "") -> Answer:
        """Afterwards the folder env holds all that was installed, and what was left in the tree."""
        env = {
            "UV_NO_SYNC": "0",
            "UV_OFFLINE": "0",
            "UV_LINK_MODE": "copy",
            **env,
            **(_relay_to(proxy) if proxy else {}),
        }
        venv = f'uv venv -q {"--seed " * bool(steps)}"$VIRTUAL_ENV"'
        python = {"command": f"{venv} || {venv} --clear --no-project --no-config --python python3", "cwd": "."}
        deadline = time.monotonic() + seconds
        for step in (python, *steps):
            ran = self._run(step["command"], step["cwd"], deadline - time.monotonic(), env)
            if ran["exit"]:
                return {"error": f"$ {step['command']}\n{ran['output'][-6000:]}\n{ran['stopped']}".strip()}
        for path in self._git("ls-tree", "-rz", "--name-only", self.base).split(b"\0"):
            with suppress(OSError):
                (file := self.work / os.fsdecode(path)).unlink()
                os.removedirs(file.parent)
        shutil.rmtree(self.work / ".git")
        shutil.move(self.work, self.installed / "products")
        return {}

    def do_read(self, path: str, start: int, lines: int) -> Answer:
        if not (file := self.work / path).is_file():
            raise Refusal(f"{path} is not a file. Find it with file_list.")
        with file.open("rb") as stream:
            content = stream.read(20 * MB)
        if b"\0" in content[:8000]:
            raise Refusal(f"{path} is a binary file.")
        every = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        shown = _page([f"{n}\t{line}" for n, line in enumerate(every[start - 1 : start - 1 + lines], start)])
        end = start + len(shown) - 1
        return {"output": "\n".join(shown + [f"[The file has {len(every)} lines.]"] * (end != len(every)))}

    def do_write(self, path: str, content: str) -> Answer:
        file = self._own(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
        return {"output": f"Wrote {path}.{self._track(file)}"}

    def do_edit(self, path: str, old: str, new: str) -> Answer:
        file = self._own(path)
        content, before, after = file.read_bytes(), old.encode(), new.encode()
        if b"\r" not in before + after and content.count(b"\r\n") * 2 > content.count(b"\n"):
            before, after = before.replace(b"\n", b"\r\n"), after.replace(b"\n", b"\r\n")
        if not before or before == after:
            raise Refusal("`old` must not be empty, and `new` must differ from it.")
        if (first := content.find(before)) < 0:
            raise Refusal(f"`old` is not in {path}. Read the file, and copy the text exactly, without line numbers.")
        if content.find(before, first + 1) >= 0:
            raise Refusal(f"`old` matches more than one place in {path}. Include more of the lines around it.")
        file.write_bytes(content.replace(before, after))
        line = content.count(b"\n", 0, first) + 1
        return {"output": f"Edited {path} at line {line}.{self._track(file)}"}

    def do_grep(self, pattern: str, path: str, context: int) -> Answer:
        found = self._git("grep", "-nIP", "--heading", f"-C{context}", "-e", pattern, "--", path or ".", ok=(0, 1))
        return {"output": _listing(found, "No match.")}

    def do_list(self, path: str) -> Answer:
        return {"output": _listing(self._git("ls-files", "-co", "--exclude-standard", "--", path or "."), "No file.")}

    def do_shell(self, command: str, seconds: float) -> Answer:
        self._start_services()
        ran = self._run(command, ".", seconds, {})
        notes = [ran["output"].rstrip(), ran["stopped"], f"[exit status {ran['exit']}]" * bool(ran["exit"])]
        if new := sorted(set(self._untracked()) - self.mentioned):
            self.mentioned.update(new)
            notes.append(f"[Not part of your change unless you `git add` them: {os.fsdecode(b' '.join(new[:20]))}]")
        return {"output": "\n".join(filter(None, notes))}

    def do_check(self, command: str, cwd: str, seconds: float, env: dict[str, str]) -> Answer:
        self._start_services()
        with tempfile.TemporaryDirectory(dir=self.root / "tmp") as reports:
            ran = self._run(command, cwd, seconds, {k: v.replace("{reports}", reports) for k, v in env.items()})
            files = [file for file in Path(reports).iterdir() if file.is_file() and file.stat().st_size < 30 * MB]
            return ran | {"reports": {file.name: file.read_text(errors="replace") for file in files}}

    def _start_services(self) -> None:
        while self.services:
            ran = self._run(self.services[0]["command"], self.services[0]["cwd"], 120, {}, spare=True)
            if ran["exit"]:
                raise Refusal(f"The service `{self.services[0]['command']}` did not start.\n{ran['output'][-3000:]}")
            del self.services[0]

    def _run(self, command: str, cwd: str, seconds: float, env: dict[str, str], spare: bool = False) -> Answer:
        with tempfile.TemporaryFile(dir=self.root / "tmp") as output:
            child = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=self.work / cwd,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stopped = self._wait(child.pid, seconds, output)
            if stopped or not spare:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            status = child.wait()
            if spare and not stopped:
                self.spared.update(_children(os.getpid()))
            self._kill_leftovers()
            return {"exit": status or int(bool(stopped)), "output": _ends(output), "stopped": stopped}

    def _wait(self, pid: int, seconds: float, output: IO[bytes]) -> str:
        """Wait for the process to end, or name the limit that it has passed."""
        deadline = time.monotonic() + seconds
        with open(os.pidfd_open(pid)) as ended:  # noqa: PTH123
            while not select.select([ended], [], [], 0.05)[0]:
                family = list(_descendants(os.getpid()))
                if time.monotonic() > deadline:
                    return f"Stopped at the time limit of {seconds:.0f} s."
                if len(family) > self.processes:
                    return f"Stopped at the limit of {self.processes} processes."
                if sum(map(_private_memory, family)) > self.memory:
                    return f"Stopped at the memory limit of {self.memory // MB} MB."
                if os.fstat(output.fileno()).st_size > OUTPUT_LIMIT:
                    return f"Stopped at the output limit of {OUTPUT_LIMIT // MB} MB."
                if self._over_disk():
                    return f"Stopped at the disk limit of {self.disk // MB} MB."
        return ""

    def _over_disk(self) -> bool:
        free = shutil.disk_usage(self.work).free
        if self.free_at_start - free < self.disk:
            return False
        used = int(subprocess.run(["du", "-sk", self.root], capture_output=True).stdout.split()[0]) * 1024
        self.free_at_start = free + used  # Others share the disk, so the cheap measure is only a hint.
        return used > self.disk

    def _kill_leftovers(self) -> None:
        while orphans := set(_children(os.getpid())) - self.spared:
            for pid in [member for orphan in orphans for member in (orphan, *_descendants(orphan))]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)

    def _own(self, path: str) -> Path:
        file = (self.work / path).resolve()
        if not file.is_relative_to(self.work) or ".git" in file.relative_to(self.work).parts:
            raise Refusal(f"{path} is outside the repository. Use a path from its root.")
        return file

    def _track(self, file: Path) -> str:
        try:
            if not self._git("--literal-pathspecs", "ls-files", "--", str(file)):
                self._git("--literal-pathspecs", "add", "--", str(file))
        except Refusal:
            return " Git ignores this file, so it is not part of your change, and the checks will not see it."
        return ""

    def _untracked(self) -> list[bytes]:
        options = ("-oz", "--directory", "--no-empty-directory", "--exclude-standard")
        return self._git("ls-files", *options).split(b"\0")[:-1]

    def _new_patch(self) -> Answer:
        patch = self._git("diff-index", "-p", "--binary", "--full-index", "--ignore-submodules", self.base)
        if len(patch) > PATCH_LIMIT:
            raise Refusal(
                f"Your change is past the limit of {PATCH_LIMIT // MB} MB and was not saved. Make it smaller."
            )
        changed, self.patch = patch != self.patch, patch
        return {"patch": base64.b64encode(patch).decode()} if changed else {}

    def _git(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        command = ["git", "-c", "core.quotePath=false", *arguments]
        done = subprocess.run(command, cwd=self.work, env=self.env, input=stdin, capture_output=True)
        if done.returncode not in ok:
            raise Refusal(done.stderr.decode(errors="replace")[:2000])
        return done.stdout


def _environment(root: Path, given: dict[str, str]) -> dict[str, str]:
    """Each package manager installs into the folder env, which is all that outlives set-up."""
    env, venv = root / "env", root / "env/venv"
    homes = {
        "VIRTUAL_ENV": venv,
        "UV_PROJECT_ENVIRONMENT": venv,
        "npm_config_prefix": env / "node",
        "COREPACK_HOME": env / "corepack",
        "CARGO_HOME": env / "cargo",
        "GOPATH": env / "go",
        "GEM_HOME": env / "gems",
        "PRE_COMMIT_HOME": env / "pre-commit",
        "HOME": root / "home",
        "TMPDIR": root / "tmp",
    }
    names = {f"GIT_{role}_{part}": "frankie" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    path = [*(f"{env}/{tool}/bin" for tool in ("venv", "node", "cargo", "go", "gems")), given.get("PATH", os.defpath)]
    return {
        **{name: str(folder) for name, folder in homes.items()},
        **names,
        "LANG": "C.UTF-8",
        "CI": "true",
        "NO_COLOR": "1",
        "TERM": "dumb",
        "USER": "frankie",
        "UV_NO_SYNC": "1",
        "UV_OFFLINE": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "PYTHONDONTWRITEBYTECODE": "1",
        "MAVEN_OPTS": f"-Dmaven.repo.local={env}/maven",
        **given,
        "PATH": ":".join(path),
    }


def _page(lines: list[str]) -> list[str]:
    page, room = [], PAGE_BYTES
    for line in lines:
        page.append(line if len(line) <= 2000 else f"{line[:2000]} [line cut]")
        if (room := room - len(page[-1]) - 1) < 0:
            break
    return page


def _listing(output: bytes, if_empty: str) -> str:
    lines = output.decode(errors="replace").splitlines()
    shown = _page(lines[:500])
    more = [f"[{len(lines) - len(shown)} more lines: narrow the search.]"] * (len(lines) > len(shown))
    return "\n".join(shown + more) or if_empty


def _ends(output: IO[bytes]) -> str:
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    text = output.read(OUTPUT_KEPT // 2)
    if size > OUTPUT_KEPT:
        text += b"\n[%d bytes cut]\n" % (size - OUTPUT_KEPT)
        output.seek(size - OUTPUT_KEPT // 2)
    return (text + output.read(OUTPUT_KEPT // 2)).decode(errors="replace")


def _children(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                yield from map(int, (task / "children").read_text().split())


def _descendants(pid: int) -> Iterator[int]:
    queue = [pid]
    while queue:
        for child in _children(queue.pop()):
            queue.append(child)
            yield child


def _private_memory(pid: int) -> int:
    with suppress(OSError):
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
        return (int(resident) - int(shared)) * resource.getpagesize()
    return 0


def _relay_to(proxy: str) -> dict[str, str]:
    """Package managers want a proxy on a port, and the only way out is a socket file."""
    server = socket.create_server(("127.0.0.1", 0), backlog=256)

    def pour(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve() -> None:
        while True:
            inner, outer = server.accept()[0], socket.socket(socket.AF_UNIX)
            outer.connect(proxy)
            for pair in ((inner, outer), (outer, inner)):
                threading.Thread(target=pour, args=pair, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    port = server.getsockname()[1]
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
    java = " ".join(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https"))
    return {**dict.fromkeys(names, f"http://127.0.0.1:{port}"), "JAVA_TOOL_OPTIONS": java}


def main() -> None:
    executor = Executor(**json.loads(sys.stdin.readline()))
    # The watch on processes acts only now and then; this stops a fork bomb between two looks. It counts threads too.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (executor.processes * 8,) * 2)
    for line in sys.stdin:
        print(json.dumps(executor.handle(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
