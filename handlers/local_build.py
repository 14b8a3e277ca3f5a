"""Drive the pipeline on a local branch until it ends."""

from pathlib import Path

import msgspec
from rich.console import Console
from rich.live import Live

from app.clock import SystemClock
from app.home import private_folder
from app.local_pr import LocalPullRequest
from app.settings import load_settings
from app.wiring import at_terminal
from guardrails.trust import Actor
from handlers import terminal
from pipeline.errors import Unavailable, UserError
from pipeline.orchestrator.step import step
from pipeline.ports.store import Address, Signal
from pipeline.run import Run, State
from pipeline.services import Services
from pipeline.snapshot import Document, Request
from pipeline.text.commands import Command, Verb
from pipeline.text.spec_text import read_spec_file

OUTAGES = 3  # A person at a terminal would rather be told than kept waiting.

_NEXT = {
    State.READY: "Review it with `git diff HEAD...{branch}`.",
    State.CANCELLED: "The build was cancelled. Run this command again to go on.",
    State.SPEC_INCOMPLETE: "Answer the questions in the spec, or run again with --force.",
    State.NEEDS_HUMAN: (
        "Once that is fixed, run this command again. --allow ID permits a finding of the guard."
    ),
}


async def build_locally(
    spec: Path, folder: Path, force: bool, allow: list[str], as_json: bool
) -> int:
    """Build the spec and report. Returns the exit status."""
    document = _read_spec(spec)
    settings = load_settings()
    console = Console(stderr=as_json)
    live = Live(console=console)
    pr = LocalPullRequest(
        folder,
        document,
        private_folder(settings.home / "clones"),
        settings.limits,
        lambda body: live.update(terminal.comment(body)),
    )
    # Its own store, or a server on this machine would claim the run.
    async with at_terminal(settings, pr, SystemClock(), settings.builds_file) as services:
        if pr.repo.is_dirty():
            console.print(
                "Building on the last commit; uncommitted changes are left out, and left alone."
            )
        earlier = await services.store.run(pr.address.key) or Run()
        command = _command(earlier, allow, force)
        with live:
            run, spent = await _drive(services, pr.address, command, settings.step_seconds)

    branch = pr.branch if pr.branch in pr.repo.heads else None
    print(_as_json(run, branch, spent) if as_json else _as_text(run, branch))
    return 0 if run.state is State.READY else 1


def _command(earlier: Run, allow: list[str], force: bool) -> Command:
    if not allow:
        return Command(Verb.START, force=force)
    unknown = set(allow) - {finding.id for finding in earlier.work.findings}
    if unknown:
        raise UserError(
            f"No finding {min(unknown)} is open for this spec and commit. Run without --allow."
        )
    return Command(Verb.ALLOW, " ".join(allow))


def _as_json(run: Run, branch: str | None, spent: float) -> str:
    report = {
        "state": run.state,
        "branch": branch,
        "commit": run.head.commit,
        "cost": round(spent, 4),
        "gate": run.spec.review,
        "stop": run.lifecycle.handoff,
        "receipt": run.head.receipt,
    }
    return msgspec.json.encode(report).decode()


def _as_text(run: Run, branch: str | None) -> str:
    lines = ["", "", f"The branch is {branch}." if branch else "Nothing was changed."]
    if branch or run.state is not State.READY:
        lines.append(_NEXT[run.state].format(branch=branch))
    return "\n".join(lines)


def _read_spec(file: Path) -> Document:
    try:
        text = read_spec_file(str(file), file.read_bytes())
    except OSError as error:
        raise UserError(f"The spec {file} cannot be read: {error.strerror}.") from error
    if not text:
        raise UserError(f"The spec {file} is empty. Write in it what should be built.")
    return Document(file.name, text)


async def _drive(
    services: Services, address: Address, command: Command, seconds: float
) -> tuple[Run, float]:
    """Take steps until the run has nothing left to do. Returns it, and what it has cost."""
    store = services.store
    clock = services.clock
    key = address.key
    request = Request(
        f"terminal:{clock.now()}", Actor("terminal", can_write=True), command, clock.now()
    )
    await store.signal(Signal(address, request=request, creates=True), clock.now())
    while True:
        await step(services, key, seconds)
        [row] = [row for row in await store.rows(key.repo_id) if row.address.key == key]
        run = await store.run(key) or Run()
        if row.due_at is None:
            return run, row.spent
        if run.backoff.outages >= OUTAGES or row.due_at > clock.now() + 600:
            raise Unavailable(
                f"Stopped while waiting for {run.backoff.awaiting}. "
                "Run the same command again to go on."
            )
        await clock.sleep_until(max(row.due_at, clock.now() + 0.2))
