"""CI that really runs the `run` steps of a repository's workflows, in a sandbox of its own."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from evals.simulator.github import payloads
from evals.simulator.github.records import CheckRun, CommitStatus, WorkflowRun, stamp

if TYPE_CHECKING:
    from evals.simulator.github.pull import Pull
    from evals.simulator.github.repo import Repo

ACTIONS = "github-actions[bot]"
JOB_SECONDS = 600


class CI:
    def __init__(self, repo: "Repo") -> None:
        self.repo = repo
        self.automatic = True  # While False, nothing starts, and checks come only from `report` and `set_status`.
        self.jobs: dict[str, str] | None = (
            None  # Scripts by name, for workflows that need a network.
        )
        self.toolchains = [
            Path(sys.base_prefix),
            *(Path(node).parent.parent for node in [shutil.which("node")] if node),
        ]
        self.runs: list[WorkflowRun] = []
        self.checks: list[CheckRun] = []
        self.statuses: list[CommitStatus] = []
        self._trees: dict[int, str] = {}

    def latest(self, commit: str) -> list[CheckRun]:
        return list(
            {(c.run and c.run.id, c.name): c for c in self.checks if c.commit == commit}.values()
        )

    def start(self, pull: "Pull") -> None:
        tree = self.automatic and self.repo.merged_tree(
            pull.base, pull.head
        )  # A conflicting one gets no run.
        for name, jobs in self._workflows(pull.head) if tree else ():
            self._trees[(run := self._run(pull.head, name)).id] = str(tree)
            for job, script in jobs.items():
                self._begin(CheckRun(0, job, pull.head, run, script=script))

    def rerun(self, run: WorkflowRun) -> None:
        for check in self.latest(run.commit):
            if check.run is run and check.conclusion not in ("success", "skipped"):
                self._begin(check)

    def report(
        self, commit: str, name: str, conclusion: str | None, log: str | bytes = "", of: str = "CI"
    ) -> CheckRun:
        """Play a job of a workflow by hand. With no conclusion it is still running."""
        check = next((c for c in self.latest(commit) if c.name == name and not c.conclusion), None)
        check = check or self._begin(CheckRun(0, name, commit, self._run(commit, of)))
        if conclusion:
            self._finish(check, conclusion, log.encode() if isinstance(log, str) else log)
        return check

    def hold(self, commit: str, conclusion: str = "action_required") -> None:
        """A workflow that starts no job."""
        self._run(commit, "CI").conclusion = conclusion
        self.repo.announce(
            "workflow_run", ACTIONS, action="completed", workflow_run={"head_sha": commit}
        )

    def set_status(self, commit: str, context: str, state: str, description: str = "") -> None:
        self.statuses.append(
            CommitStatus(context, commit, state, description, self.repo.github.clock.now())
        )
        self.repo.announce("status", "ci-service[bot]", sha=commit, context=context, state=state)

    def _run(self, commit: str, name: str) -> WorkflowRun:
        if not (same := [run for run in self.runs if (run.commit, run.name) == (commit, name)]):
            self.runs += (same := [WorkflowRun(next(self.repo.github.ids), name, commit)])
        return same[0]

    def _workflows(self, commit: str) -> Iterator[tuple[str, dict[str, str]]]:
        if self.jobs is not None:
            yield "CI", self.jobs
            return
        for path in (
            path for path in self.repo.bare.paths(commit) if path.startswith(".github/workflows/")
        ):
            with suppress(
                yaml.YAMLError, LookupError, TypeError, AttributeError
            ):  # What is no workflow starts no job.
                workflow = yaml.safe_load(self.repo.read(commit, path) or "")
                scripts = {
                    job.get("name", id): _script(job) for id, job in workflow["jobs"].items()
                }
                yield workflow.get("name", path), scripts

    def _begin(self, like: CheckRun) -> CheckRun:
        self.checks.append(
            check := replace(like, id=next(self.repo.github.ids), conclusion=None, log=b"")
        )
        self.repo.announce(
            "check_run", ACTIONS, action="created", check_run=payloads.check_run(check)
        )
        if check.script:
            self.repo.github.spawn(self._execute(check))
        return check

    def _finish(self, check: CheckRun, conclusion: str, log: bytes) -> None:
        check.conclusion, check.log = conclusion, log
        self.repo.announce(
            "check_run", ACTIONS, action="completed", check_run=payloads.check_run(check)
        )

    async def _execute(self, check: CheckRun) -> None:
        archive = self.repo.bare.raw("archive", self._trees[check.run.id if check.run else 0])
        status, output = await asyncio.to_thread(
            run_isolated, archive, check.script, self.toolchains
        )
        lines = [
            *output.splitlines(),
            *[b"##[error]Process completed with exit code %d." % status] * bool(status),
        ]
        prefix = stamp(self.repo.github.clock.now()).replace("Z", ".0000000Z ").encode()
        self._finish(
            check,
            "failure" if status else "success",
            b"".join(prefix + line + b"\n" for line in lines),
        )


def _script(job: dict[str, Any]) -> str:
    """A job of actions alone passes."""
    return (
        "\n".join(f"({step['run']}\n)" for step in job.get("steps", ()) if "run" in step) or "true"
    )


def run_isolated(archive: bytes, script: str, toolchains: list[Path]) -> tuple[int, bytes]:
    """Run a script on a tar of a tree. It may be a model's code, so it gets no network and no private file."""
    visible = [
        "/usr",
        "/bin",
        "/lib",
        "/lib64",
        "/etc/alternatives",
        "/etc/ld.so.cache",
        *map(str, toolchains),
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [
            shutil.which("bwrap") or "bwrap",
            *[
                "--unshare-all",
                "--cap-drop",
                "ALL",
                "--die-with-parent",
                "--proc",
                "/proc",
                "--dev",
                "/dev",
            ],
            *["--tmpfs", "/tmp", "--bind", folder, "/job", "--chdir", "/job"],
            *(word for path in visible for word in ("--ro-bind-try", path, path)),
            *["timeout", str(JOB_SECONDS), "bash", "-ec"],
            f"tar -x --no-same-owner; mkdir /tmp/bin; ln -s $(command -v python3) /tmp/bin/python\n{script}",
        ]
        path = ":".join([*(f"{folder}/bin" for folder in toolchains), "/tmp/bin", os.defpath])
        env = {
            "PATH": path,
            "HOME": "/tmp",
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "LANG": "C.UTF-8",
        }
        done = subprocess.run(
            command, input=archive, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    return done.returncode, done.stdout
