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
from pipeline.text.hidden import strip_hidden

OUTAGES = 3  # A person at a terminal would rather be told than kept waiting.

_NEXT = {
    State.READY: "Review it with `git diff HEAD...{branch}`.",
    State.CANCELLED: "The build was cancelled. Run this command again to go on.",
    State.SPEC_INCOMPLETE: "Answer the questions in the spec, or run again with --force.",
    State.NEEDS_HUMAN: "Once that is mended, run this command again. --allow ID permits a finding of the guard.",
}


async def build_locally(
    spec: Path, folder: Path, force: bool, allow: list[str], as_json: bool
) -> int:
    document, settings, console = _read_spec(spec), load_settings(), Console(stderr=as_json)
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
        if unknown := set(allow) - {finding.id for finding in earlier.work.findings}:
            raise UserError(
                f"No finding {min(unknown)} is open for this spec and commit. Run without --allow."
            )
        command = (
            Command(Verb.ALLOW, " ".join(allow)) if allow else Command(Verb.START, force=force)
        )
        with live:
            run, spent = await _drive(services, pr.address, command, settings.step_seconds)
    branch = pr.branch if pr.branch in pr.repo.heads else None
    if as_json:
        report = {
            "state": run.state,
            "branch": branch,
            "commit": run.head.commit,
            "cost": round(spent, 4),
        }
        print(
            msgspec.json.encode(
                report
                | {
                    "gate": run.spec.review,
                    "stop": run.lifecycle.handoff,
                    "receipt": run.head.receipt,
                }
            ).decode()
        )
    else:
        advice = (
            _NEXT[run.state].format(branch=branch) if branch or run.state is not State.READY else ""
        )
        print(
            f"\n\n{f'The branch is {branch}.' if branch else 'Nothing was changed.'}\n{advice}".rstrip()
        )
    return 0 if run.state is State.READY else 1


def _read_spec(file: Path) -> Document:
    try:
        text = strip_hidden(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"The spec {file} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"The spec {file} is not UTF-8 text. Save it as UTF-8.") from error
    if not text:
        raise UserError(f"The spec {file} is empty. Write in it what should be built.")
    return Document(file.name, text)


async def _drive(
    services: Services, address: Address, command: Command, seconds: float
) -> tuple[Run, float]:
    store, clock, key = services.store, services.clock, address.key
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
                f"Stopped while waiting for {run.backoff.awaiting}. Run the same command again to go on."
            )
        await clock.sleep_until(max(row.due_at, clock.now() + 0.2))
