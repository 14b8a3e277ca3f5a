"""Make the trials in order, and report each as it ends."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path

import typer

from app.settings import Settings
from handlers.doctor.findings import Finding, Findings, attempted
from handlers.doctor.github import examine_github
from handlers.doctor.model import examine_models, examine_slack
from handlers.doctor.one_machine import OneMachine
from handlers.terminal import printable

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


async def examine(settings: Settings, repo: Path | None, as_json: bool) -> bool:
    """Answer whether all is well."""
    findings = []
    for trial in _trials(OneMachine(settings), repo):
        async for finding in trial:
            findings.append(finding)
            if not as_json:
                typer.echo(_lines(finding))
    well = all(finding.status != "failed" for finding in findings)
    if as_json:
        typer.echo(json.dumps({"ok": well, "findings": [asdict(finding) for finding in findings]}, indent=2))
    return well


def _trials(place: OneMachine, repo: Path | None) -> list[Findings]:
    """Trying a repository's settings needs no App and no model key."""
    settings, disk = place.settings, "Check that FRANKIE_HOME can be written, and that git is installed."
    if repo:
        return [attempted("repo", place.repo(repo), disk)]
    return [
        attempted("app", examine_github(settings), "Check FRANKIE_GITHUB_API_URL, and this machine's network."),
        attempted("model", examine_models(settings), "Check the key, FRANKIE_MODEL and FRANKIE_FAST_MODEL."),
        attempted("sandbox", place.sandbox(), disk),
        attempted("store", place.store(), disk),
        attempted("slack", examine_slack(settings), "Check FRANKIE_SLACK_BOT_TOKEN."),
    ]


def _lines(finding: Finding) -> str:
    text = printable("\n".join(filter(None, (finding.detail, finding.fix))))
    status = typer.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
    return f"{status}{finding.check:<14}{textwrap.indent(text, ' ' * 22).lstrip()}"
