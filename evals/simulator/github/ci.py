"""CI that really runs the `run` steps of a repository's workflows, in a sandbox of its own."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evals.simulator.github import payloads
from evals.simulator.github.records import CheckRun, CommitStatus, WorkflowRun, stamp
from evals.simulator.github.workflows import StartedWorkflow, started_by_push

if TYPE_CHECKING:
    from evals.simulator.github.pull import Pull
    from evals.simulator.github.repo import Repo

ACTIONS = "github-actions[bot]"
JOB_SECONDS = 600

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")


class CI:
    def __init__(self, repo: "Repo") -> None:
        self.repo = repo
        self.automatic = True  # While False, checks come only from `report` and `set_status`.
        # Scripts by name, in place of workflows that need a network.
        self.jobs: dict[str, str] | None = None
        self.toolchains = [Path(sys.base_prefix)]
        node = shutil.which("node")
        if node:
            self.toolchains.append(Path(node).resolve().parent.parent)
        self.runs: list[WorkflowRun] = []
        self.checks: list[CheckRun] = []
        self.statuses: list[CommitStatus] = []
        self._trees: dict[int, str] = {}

    def latest(self, commit: str) -> list[CheckRun]:
        """The last attempt of each of a commit's jobs."""
        newest = {}
        for check in self.checks:
            if check.commit == commit:
                run_id = check.run.id if check.run else None
                newest[run_id, check.name] = check
        return list(newest.values())

    def start(self, pull: "Pull", before: str = "") -> None:
        """Start the workflows for a push on top of `before`, or for a new pull request."""
        if not self.automatic:
            return
        tree = self.repo.merged_tree(pull.base, pull.head)
        if not tree:  # A conflicting pull request gets no run.
            return
        for workflow in self._workflows(before or pull.base, pull.head):
            run = self._run(pull.head, workflow.name, workflow.event)
            self._trees[run.id] = tree
            for job, script in workflow.scripts.items():
                self._begin(CheckRun(0, job, pull.head, run, script=script))

    def rerun(self, run: WorkflowRun) -> None:
        for check in self.latest(run.commit):
            if check.run is run and check.conclusion not in ("success", "skipped"):
                self._begin(check)

    def report(
        self,
        commit: str,
        name: str,
        conclusion: str | None,
        log: str | bytes = "",
        of: str = "CI",
        event: str = "pull_request",
    ) -> CheckRun:
        """Play a job of the workflow `of` by hand. With no conclusion it is still running."""
        running = [one for one in self.latest(commit) if one.name == name and not one.conclusion]
        if running:
            check = running[0]
        else:
            check = self._begin(CheckRun(0, name, commit, self._run(commit, of, event)))
        if conclusion:
            self._finish(check, conclusion, log.encode() if isinstance(log, str) else log)
        return check

    def hold(
        self,
        commit: str,
        conclusion: str = "action_required",
        of: str = "CI",
        event: str = "pull_request",
    ) -> None:
        """End a run of the workflow `of` before it starts any job."""
        self._run(commit, of, event).conclusion = conclusion
        self.repo.announce(
            "workflow_run", ACTIONS, action="completed", workflow_run={"head_sha": commit}
        )

    def set_status(self, commit: str, context: str, state: str, description: str = "") -> None:
        self.statuses.append(
            CommitStatus(context, commit, state, description, self.repo.github.clock.now())
        )
        self.repo.announce("status", "ci-service[bot]", sha=commit, context=context, state=state)

    def _run(self, commit: str, name: str, event: str) -> WorkflowRun:
        for run in self.runs:
            if run.commit == commit and run.name == name:
                return run
        run = WorkflowRun(next(self.repo.github.ids), name, commit, event=event)
        self.runs.append(run)
        return run

    def _workflows(self, before: str, commit: str) -> Iterator[StartedWorkflow]:
        if self.jobs is not None:
            yield StartedWorkflow("CI", self.jobs)
            return
        changed = self.repo.bare.git("diff", "--name-only", "-z", before, commit).split("\0")[:-1]
        for path in self.repo.bare.paths(commit):
            if path.startswith(".github/workflows/"):
                workflow = started_by_push(path, self.repo.read(commit, path) or "", changed)
                if workflow:
                    yield workflow

    def _begin(self, like: CheckRun) -> CheckRun:
        check = replace(like, id=next(self.repo.github.ids), conclusion=None, log=b"")
        self.checks.append(check)
        self.repo.announce(
            "check_run", ACTIONS, action="created", check_run=payloads.check_run(check)
        )
        if check.script:
            self.repo.github.spawn(self._execute(check))
        return check

    def _finish(self, check: CheckRun, conclusion: str, log: bytes) -> None:
        check.conclusion = conclusion
        check.log = log
        self.repo.announce(
            "check_run", ACTIONS, action="completed", check_run=payloads.check_run(check)
        )

    async def _execute(self, check: CheckRun) -> None:
        archive = self.repo.bare.raw("archive", self._trees[check.run.id if check.run else 0])
        status, output = await asyncio.to_thread(
            run_isolated, archive, check.script, self.toolchains
        )
        lines = output.splitlines()
        if status:
            lines.append(b"##[error]Process completed with exit code %d." % status)
        prefix = stamp(self.repo.github.clock.now()).replace("Z", ".0000000Z ").encode()
        self._finish(
            check,
            "failure" if status else "success",
            b"".join(prefix + line + b"\n" for line in lines),
        )


def run_isolated(archive: bytes, script: str, toolchains: list[Path]) -> tuple[int, bytes]:
    """Run a script on a tar of a tree, and return its status and output.

    It may be a model's code, so it gets no network and no private file.
    """
    bins = [f"{toolchain}/bin" for toolchain in toolchains]
    env = {
        "PATH": ":".join([*bins, "/tmp/bin", os.defpath]),
        "HOME": "/tmp",
        "CI": "true",
        "GITHUB_ACTIONS": "true",
        "LANG": "C.UTF-8",
    }
    prepare = "tar -x --no-same-owner; mkdir /tmp/bin; ln -s $(command -v python3) /tmp/bin/python"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [shutil.which("bwrap") or "bwrap"]
        command += ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
        command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        command += ["--bind", folder, "/job", "--chdir", "/job"]
        for path in (*_SYSTEM, *map(str, toolchains)):
            command += ["--ro-bind-try", path, path]
        command += ["timeout", str(JOB_SECONDS), "bash", "-ec", f"{prepare}\n{script}"]
        done = subprocess.run(
            command, input=archive, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    return done.returncode, done.stdout
