"""The program inside every sandbox: a JSON request in, a JSON answer out. It uses only the standard library.

It is no boundary: the code that it runs can tamper with it, so the worker trusts nothing that it says.
"""

import base64
import codecs
import itertools
import json
import math
import os
import re
import resource
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

Answer = dict[str, Any]

MB = 1 << 20
PAGE_BYTES = 28_000
OUTPUT_KEPT = 2 * MB
PATCH_LIMIT = 20 * MB
DISK_RESERVE = 64 * MB
SERVER_SECONDS = 30
CACHES = (
    "__pycache__/ *.pyc .*_cache/ .hypothesis/ .coverage .coverage.* htmlcov/ .tox/ .nox/ *.egg-info/ node_modules/ "
    ".nyc_output/ .eslintcache *.tsbuildinfo .turbo/ .gradle/ dump.rdb"
)
# Each Python of the environment runs the file that CHECK_STARTUP names. A wrapper could replace PYTHONPATH.
STARTUP = (
    "import os; (lambda path: path and exec(compile(__import__('pathlib').Path(path).read_text(), path, 'exec'), "
    "{'__name__': 'startup'}))(os.environ.get('CHECK_STARTUP'))\n"
)


class Refusal(Exception):
    pass


class Executor:
    """`root` holds the folders work, env, home and tmp. Set-up and later work must see them at the same paths."""

    def __init__(
        self, root: str, env: dict[str, str], memory_mb: int, processes: int, disk_mb: int, output_mb: int = 200
    ) -> None:
        self.root, self.work, self.installed = Path(root), Path(root, "work"), Path(root, "env")
        self.env = _environment(self.root, env)
        self.bash, self.git = (shutil.which(name, path=self.env["PATH"]) or name for name in ("bash", "git"))
        self.memory, self.processes, self.disk, self.output = memory_mb * MB, processes, disk_mb * MB, output_mb * MB
        self.free_at_start, self.next_weighing = shutil.disk_usage(self.work).free, 0.0
        self.base, self.patch, self.index_settles = "", b"", math.inf
        self.services: list[dict[str, Any]] = []
        self.spared = set(_children(os.getpid()))
        self.mentioned: set[bytes] = set()

    def handle(self, request: dict[str, Any]) -> Answer:
        operation = request.pop("operation")
        try:
            answer: Answer = getattr(self, f"do_{operation}")(**request)
            return answer | self._new_patch() if operation in ("write", "edit") else answer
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
        self.index_settles = math.floor(time.time()) + 1.05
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
        venv = f'uv venv -q {"--seed " * self._may_need_pip(steps)}"$VIRTUAL_ENV"'
        plain = f"{venv} --clear --no-project --no-config --python python3"  # The tree has no say in this one.
        python = {"command": f"{venv} || {plain}" if steps else plain, "cwd": "."}
        deadline = time.monotonic() + seconds
        for step in itertools.chain([python], steps, self._relinking()):
            ran = self._run(step["command"], step["cwd"], deadline - time.monotonic(), env)
            if ran["exit"]:
                return {"error": f"$ {step['command']}\n{ran['output'][-6000:]}\n{ran['stopped']}".strip()}
        for path in self._git("ls-tree", "-rz", "--name-only", self.base).split(b"\0"):
            with suppress(OSError):
                (file := self.work / os.fsdecode(path)).unlink()
                os.removedirs(file.parent)
        shutil.rmtree(self.work / ".git")
        shutil.move(self.work, self.installed / "products")
        for packages in self.installed.glob("venv/lib/*/site-packages"):
            (packages / "frankie.pth").write_text(STARTUP)
        return self._kept_credentials(env)

    def _relinking(self) -> Iterator[dict[str, str]]:
        """After `pip install .` the tests would import a copy of the old source, and pass whatever the change."""
        for record in list(self.installed.glob("venv/lib/*/site-packages/*.dist-info/direct_url.json")):
            origin = json.loads(record.read_text())
            is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
            if is_copy and f"{origin['url']}/".startswith(f"{self.work.as_uri()}/"):
                yield {"command": f"uv pip install -q --no-deps -e {shlex.quote(origin['url'])}", "cwd": "."}

    def _may_need_pip(self, steps: list[dict[str, Any]]) -> bool:
        """Fetching pip takes Python's registry, which other repositories must not depend on."""
        is_python = any((self.work / name).exists() for name in ("pyproject.toml", "setup.py"))
        return any(is_python or re.search(r"\b(pip3?|uv|poetry|pdm|pipenv|make)\b", step["command"]) for step in steps)

    def _kept_credentials(self, env: dict[str, str]) -> Answer:
        """What set-up leaves behind is seen by the model and the checks."""
        if not (secrets := "\n".join(line for value in credentials(env) for line in value.split("\n") if line)):
            return {}
        search = ["grep", "-rlFa", "-D", "skip", "-f", "-", "."]
        files = subprocess.run(search, cwd=self.installed, input=secrets.encode(), capture_output=True).stdout
        return {"error": f"Set-up left a registry credential in:\n{os.fsdecode(files[:2000])}"} if files else {}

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
        old, new = file.read_bytes() if file.is_file() else b"", content.encode()
        mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) and not new.startswith(codecs.BOM_UTF8) else b""
        file.write_bytes(mark + _ending_lines_as(old, new))
        return {"output": f"Wrote {path}.{self._track(file)}"}

    def do_edit(self, path: str, old: str, new: str) -> Answer:
        if not (file := self._own(path)).is_file():
            raise Refusal(f"{path} is not a file. Create it with file_write.")
        if not old or old == new:
            raise Refusal("`old` must not be empty, and `new` must differ from it.")
        content, lines = file.read_bytes(), old.encode().split(b"\n")
        pattern = re.compile(rb"\r?\n".join(map(re.escape, lines)))
        if not (found := pattern.search(content)):
            raise Refusal(f"`old` is not in {path}. Read the file, and copy the text exactly, without line numbers.")
        start, end = found.span()
        if pattern.search(content, start + (2 if found[0].startswith(b"\r\n") else 1)):
            raise Refusal(f"`old` matches more than one place in {path}. Include more of the lines around it.")
        around = found[0] if len(lines) > 1 else content[start : content.find(b"\n", end) + 1] or content
        file.write_bytes(content[:start] + _ending_lines_as(around, new.encode()) + content[end:])
        line = content.count(b"\n", 0, start) + 1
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
        with ThreadPoolExecutor(1) as aside:  # Each walks the whole tree.
            untracked, patch = aside.submit(self._untracked), self._new_patch()
        if new := sorted(set(untracked.result()) - self.mentioned):
            self.mentioned.update(new)
            notes.append(f"[Not part of your change unless you `git add` them: {os.fsdecode(b' '.join(new[:20]))}]")
        return {"output": "\n".join(filter(None, notes))} | patch

    def do_check(
        self,
        command: str,
        cwd: str,
        seconds: float,
        env: dict[str, str],
        files: dict[str, str] | None = None,
        junit: str = "",
        restore: bool = False,
    ) -> Answer:
        """`files` go in the folder of reports first. New JUnit files in the tree that match `junit` are reports too."""
        self._start_services()
        with tempfile.TemporaryDirectory(dir=self.root / "tmp", ignore_cleanup_errors=True) as reports:
            for name, content in (files or {}).items():
                (file := Path(reports, name)).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(content.replace("{python}", sys.executable))
                file.chmod(0o755)
            old = self._junit_files(junit)
            env = {k: v.replace("{reports}", reports).replace("{PATH}", self.env["PATH"]) for k, v in env.items()}
            ran = self._run(command, cwd, seconds, env)
            found = [*Path(reports).iterdir(), *(file for file, _ in self._junit_files(junit) - old)]
            kept = {str(f): f.read_text(errors="replace") for f in found if f.is_file() and f.stat().st_size < 30 * MB}
        if restore:
            self._git("checkout-index", "-afq")
        return ran | {
            "reports": {name.removeprefix(f"{reports}/"): kept[name] for name in kept},
            "root": str(self.work),
        }

    def _junit_files(self, pattern: str) -> set[tuple[Path, int]]:
        listing = self._git("ls-files", "-oz", "-x", "node_modules", "--", "*.xml") if pattern else b""
        files = [self.work / path for path in os.fsdecode(listing).split("\0") if path and re.search(pattern, path)]
        return {(file, file.stat().st_mtime_ns) for file in files if file.is_file() and b"<testsuite" in _start(file)}

    def _start_services(self) -> None:
        while self.services:
            service = self.services[0]
            ran = self._run(service["command"], service["cwd"], service.get("seconds") or 120, {}, spare=True)
            if ran["exit"]:
                said = f"{ran['stopped']}\n{ran['output'][-3000:]}".strip()
                raise Refusal(f"The service `{service['command']}` did not start.\n{said}")
            del self.services[0]

    def _run(self, command: str, cwd: str, seconds: float, env: dict[str, str], spare: bool = False) -> Answer:
        """With `spare`, the command may leave a server running, or be one."""
        with tempfile.TemporaryFile(dir=self.root / "tmp") as output:
            child = subprocess.Popen(
                [self.bash, "-o", "pipefail", "-c", command],
                cwd=self.work / cwd,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stopped = self._wait(child.pid, seconds, output, until_listening=spare)
            if spare and not stopped and not child.poll():
                self._spare_servers()
                status = 0
            else:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                status = child.wait()
            self._kill_leftovers()
            return {"exit": status or int(bool(stopped)), "output": _ends(output), "stopped": stopped}

    def _spare_servers(self) -> None:
        """A server that has put itself in the background gets a while to open its port."""
        deadline = time.monotonic() + SERVER_SECONDS
        while new := [pid for pid in set(_children(os.getpid())) - self.spared if _is_alive(pid)]:
            if time.monotonic() > deadline or any(_listens(pid) for top in new for pid in (top, *descendants(top))):
                break
            time.sleep(0.05)
        self.spared.update(new)

    def _wait(self, pid: int, seconds: float, output: IO[bytes], until_listening: bool) -> str:
        """Wait for the process to end, or name the limit that it has passed."""
        deadline = time.monotonic() + seconds
        self.next_weighing = time.monotonic() + 1
        with open(os.pidfd_open(pid)) as process:  # noqa: PTH123
            while True:
                ended = select.select([process], [], [], 0.05)[0] or (until_listening and _listens(pid))
                if (limit := self._limit_passed(output)) or ended:
                    return limit
                if time.monotonic() > deadline:
                    return f"Stopped at the time limit of {seconds:.0f} s."

    def _limit_passed(self, output: IO[bytes]) -> str:
        family = list(descendants(os.getpid()))
        if len(family) > self.processes and sum(map(_is_alive, family)) > self.processes:
            return f"Stopped at the limit of {self.processes} processes."
        # The first measure is cheap, and counts a page once for each process that shares it.
        if sum(map(_resident, family)) > self.memory and sum(map(_own_memory, family)) > self.memory:
            return f"Stopped at the memory limit of {self.memory // MB} MB."
        if os.fstat(output.fileno()).st_size > self.output:
            return f"Stopped at the output limit of {self.output // MB} MB."
        return self._disk_trouble()

    def _disk_trouble(self) -> str:
        """Others share the disk, so its free space is only a hint. Weighing takes a twentieth of the time at most."""
        free, began = shutil.disk_usage(self.work).free, time.monotonic()
        if self.free_at_start - free < self.disk and free > DISK_RESERVE and began < self.next_weighing:
            return ""
        weigh = [
            "du",
            "-sk",
            *[f"--exclude={self.installed}"] * (not os.access(self.installed, os.W_OK)),
            str(self.root),
        ]
        used = int((subprocess.run(weigh, capture_output=True).stdout.split() or [b"0"])[0]) * 1024
        self.free_at_start = free + used
        self.next_weighing = time.monotonic() + max(1, 20 * (time.monotonic() - began))
        if used > self.disk:
            return f"Stopped at the disk limit of {self.disk // MB} MB."
        # The store and other runs need the rest. A sandbox that holds little is not the one to stop.
        return f"Stopped as the machine's disk is full, with {used // MB} MB here." * (free < DISK_RESERVE < used)

    def _kill_leftovers(self) -> None:
        while orphans := set(_children(os.getpid())) - self.spared:
            for pid in [member for orphan in orphans for member in (orphan, *descendants(orphan))]:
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

    def _settle_index(self) -> None:
        """Until its index is written in a later second than the files, git reads them all for every diff."""
        if time.time() > self.index_settles:
            self.index_settles = math.inf
            with suppress(Refusal):
                self._git("update-index", "-q", "--refresh")

    def _new_patch(self) -> Answer:
        self._settle_index()
        patch = self._git("diff-index", "-p", "--binary", "--full-index", "--ignore-submodules", self.base)
        if len(patch) > PATCH_LIMIT:
            raise Refusal(
                f"Your change is past the limit of {PATCH_LIMIT // MB} MB and was not saved. Make it smaller."
            )
        changed, self.patch = patch != self.patch, patch
        return {"patch": base64.b64encode(patch).decode()} if changed else {}

    def _git(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        command = [self.git, "-c", "core.quotePath=false", *arguments]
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


def descendants(pid: int) -> Iterator[int]:
    queue = [pid]
    while queue:
        for child in _children(queue.pop()):
            queue.append(child)
            yield child


def _about(pid: int, file: str) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return ""


def _is_alive(pid: int) -> bool:
    return _about(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def _resident(pid: int) -> int:
    return sum(map(int, _about(pid, "statm").split()[1:2])) * resource.getpagesize()


def _own_memory(pid: int) -> int:
    """Its share of the memory that no file backs. A process can hide the exact figure, but not the rough one."""
    shares = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", _about(pid, "smaps_rollup"))
    return sum(map(int, shares)) * 1024 if shares else _resident(pid)


def _listens(pid: int) -> bool:
    rows = [line.split() for table in ("tcp", "tcp6") for line in _about(pid, f"net/{table}").splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    with suppress(OSError):
        return any(str(link.readlink()) in sockets for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(8000)


def _ending_lines_as(model: bytes, text: bytes) -> bytes:
    """The model reads a file without its carriage returns, and so writes none."""
    is_crlf = model.count(b"\r\n") * 2 > model.count(b"\n")
    return text.replace(b"\n", b"\r\n") if is_crlf and b"\r\n" not in text else text


def credentials(env: dict[str, str]) -> list[str]:
    """The values among set-up's variables that are secret, by their names or as an address's password."""
    named = [value for name, value in env.items() if re.search(r"(?i)token|pass|secret|key$|auth$", name)]
    in_addresses = re.findall(r"://(?:[^/\s:@]*:)?([^/\s@]+)@", " ".join(env.values()))
    return [value for value in (*named, *in_addresses) if len(value) > 7]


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
    # A server started in the background ignores Ctrl-C, and every command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    executor = Executor(**json.loads(sys.stdin.readline()))
    # The watch on processes acts only now and then; this stops a fork bomb between two looks. It counts threads too.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (executor.processes * 8,) * 2)
    for line in sys.stdin:
        print(json.dumps(executor.handle(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
