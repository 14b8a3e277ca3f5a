"""Make the trials in order, and report each as it ends."""

import json
import textwrap
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import typer

from app.settings import Settings
from handlers.doctor.deployed import Deployed, deployed
from handlers.doctor.diagnostics import Diagnostic, Diagnostics, attempted
from handlers.doctor.github import examine_github
from handlers.doctor.model import examine_models, examine_slack
from handlers.doctor.one_machine import OneMachine
from handlers.doctor.pull_request import examine_pull_request, name_in
from handlers.terminal import printable

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


async def examine(
    settings: Settings, repo: Path | None, as_json: bool, pr: str = "", record: Path | None = None
) -> bool:
    """Make the trials, print what each finds, and return whether all is well."""
    findings = []
    with (
        deployed(settings.aws_stack)
        if settings.aws_stack
        else nullcontext(OneMachine(settings)) as place
    ):
        for trial in _trials(place, repo, pr, record):
            async for finding in trial:
                findings.append(finding)
                if not as_json:
                    typer.echo(_lines(finding))
    well = all(finding.status != "failed" for finding in findings)
    if as_json:
        typer.echo(
            json.dumps(
                {"ok": well, "findings": [asdict(finding) for finding in findings]}, indent=2
            )
        )
    return well


def _trials(
    place: OneMachine | Deployed, repo: Path | None, pr: str, record: Path | None
) -> list[Diagnostics]:
    """Every trial, or only that of a working tree, which needs no keys, or of a pull request."""
    settings = place.settings
    if pr:
        trial = examine_pull_request(settings, name_in(pr, settings), record)
        return [attempted("pull request", trial, "Run `frankie doctor`, which checks the App.")]
    if repo:
        return [attempted("repo", place.repo(repo), place.fix)]
    return [
        attempted(
            "app",
            examine_github(settings),
            "Check FRANKIE_GITHUB_API_URL, and this machine's network.",
        ),
        attempted(
            "model",
            examine_models(settings),
            "Check the key, FRANKIE_MODEL and FRANKIE_FAST_MODEL.",
        ),
        attempted("sandbox", place.sandbox(), place.fix),
        attempted("store", place.store(), place.fix),
        attempted("slack", examine_slack(settings), "Check FRANKIE_SLACK_BOT_TOKEN."),
    ]


def _lines(finding: Diagnostic) -> str:
    text = printable("\n".join(filter(None, (finding.detail, finding.fix))))
    status = typer.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
    return f"{status}{finding.check:<14}{textwrap.indent(text, ' ' * 22).lstrip()}"
