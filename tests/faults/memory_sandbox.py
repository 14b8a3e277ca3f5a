"""The sandbox in memory. It knows the few commands that the repository in `cast` has."""

import asyncio
import json
import re
from dataclasses import dataclass, field

from tests.faults.memory import MemoryClone, MemoryGit, patch_between, patched
from tests.faults.provenance import SERVING

_TEST = re.compile(  # As `kit.case` writes one.
    r"class (?P<group>\w+).*\n(?P<skip> *@unittest.skip.*\n)? *def (?P<name>\w+).*\n"
    r".*assertEqual\(calc\.(?P<call>.*), (?P<expected>\d+)\)"
)


@dataclass(frozen=True)
class Environment:
    owner: int | None  # The pull request whose files its set-up ran on.
    variables: dict = field(default_factory=dict)


class MemoryDisks:
    """With `keeps_disk`, all machines share their environments. Otherwise each life has its own."""

    def __init__(self, keeps_disk=False):
        self.keeps_disk = keeps_disk
        self.environments = {}
        self.done_on_main = []  # "set-up", or a check's command, each time that one runs there.
        self.running = 0
        self.most_at_once = 0  # Of checks.

    def origin(self):
        return MemoryGit()

    def equip(self, machine):
        """A new machine's clone and sandboxes."""
        clone = machine.hooked(MemoryClone(machine.rig.repo), "git", only=("fetch", "push"))
        environments = self.environments if self.keeps_disk else {}
        return clone, MemorySandboxes(machine.rig, environments)

    def close(self):
        pass


class MemorySandboxes:
    def __init__(self, rig, environments):
        self.rig = rig
        self.git = rig.repo.bare
        self.environments = environments

    def owner_of(self, tree):
        return None if self.git.is_on_main(tree) else SERVING.get()

    async def has(self, environment):
        return environment in self.environments

    async def set_up(self, plan):
        await asyncio.sleep(self.rig.seconds())
        owner = self.owner_of(plan.source.tree) if plan.steps else None
        if not owner:
            self.rig.disks.done_on_main.append("set-up")
        self.environments[plan.id] = Environment(owner, dict(plan.env))
        return []

    def open(self, source, environment, patch=b"", services=()):
        installed = self.environments[environment] if environment else Environment(None)
        self.rig.provenance.note_environment(installed.owner)
        return MemorySandbox(self, source.tree, installed, patch)


class MemorySandbox:
    def __init__(self, host, tree, environment, patch):
        self.host = host
        self.tree = tree
        self.environment = environment
        self.patch = patch

    async def call(self, operation, **arguments):
        start = self.host.git.files(self.tree)
        files = patched(start, self.patch)
        if operation == "write":
            self.patch = patch_between(start, files | {arguments["path"]: arguments["content"]})
            return {"output": "Written."}

        await self._take_time()
        owner = self.host.owner_of(self.tree)
        if not owner:
            self.host.rig.disks.done_on_main.append(arguments["command"])
        exit, output, reports = self._run(files, arguments)
        output = self.host.rig.provenance.stamp(owner, self.environment.owner) + output
        return {"exit": exit, "output": output, "stopped": "", "reports": reports, "root": "/"}

    async def aclose(self):
        pass

    async def _take_time(self):
        disks = self.host.rig.disks
        disks.running += 1
        disks.most_at_once = max(disks.most_at_once, disks.running)
        try:
            await asyncio.sleep(self.host.rig.seconds())
        finally:
            disks.running -= 1

    def _run(self, files, arguments):
        """The exit status, the output and the reports."""
        command = arguments["command"]
        if command.startswith("echo"):
            return 0, "", {}
        if "BROKEN" in files.get("local.txt", ""):
            return 1, "not ok 1 - adds\nerror: BROKEN", {}
        if command == "sh check":
            return 0, "ok 1 - adds\n", {}

        assert "unittest" in command, command
        for name in re.findall(r'os.environ\["(\w+)"]', files["tests/__init__.py"]):
            if name not in self.environment.variables:
                return 1, f"KeyError: '{name}'", {}
        only = json.loads(arguments["files"]["hooks/selection.json"])["only"]
        cases = list(_run_tests(files, only))
        has_failed = any(case["outcome"] == "failed" for case in cases)
        return int(has_failed), "", {"unittest.cases": "\n".join(map(json.dumps, cases))}


def _run_tests(files, only):
    """Each test's result, as Frankie's hook for unittest reports it."""
    for path in sorted(files if only is None else files.keys() & only):
        for test in _TEST.finditer(files[path]):
            case = {"file": path, "title": f"{test['group']}::{test['name']}"}
            if test["skip"]:
                yield case | {"outcome": "skipped"}
                continue
            message = _failure(files["calc.py"], test["call"], int(test["expected"]))
            yield case | {"outcome": "failed" if message else "passed", "message": message}


def _failure(source, call, expected):
    names = {}
    try:
        exec(source, names)
        found = eval(call, names)
    except (NameError, SyntaxError) as error:
        return f"{type(error).__name__}: {error}"
    return "" if found == expected else f"AssertionError: {found} != {expected}"
