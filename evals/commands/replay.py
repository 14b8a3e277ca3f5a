"""`frankie eval replay`."""

import textwrap
from pathlib import Path

from app.settings import load_settings
from evals.accounts import keep_to_loopback
from evals.commands.common import INTERRUPTED, print_json, progress, unless_interrupted
from evals.replay.result import MEASURES, ReplayResult
from evals.replay.runner import replay
from evals.replay.source import MergedChange, SourceRepo
from handlers.terminal import printable
from pipeline.errors import UserError


async def replay_changes(repo: Path, commit: str | None, limit: int, as_json: bool) -> int:
    """Replay and report. Returns the exit status, which is 0 however the changes fared."""
    operator = load_settings()
    source = SourceRepo(repo)
    changes = _choose(source, commit, limit)
    keep_to_loopback(scripted=True)
    results: list[ReplayResult] = []

    async def replay_each() -> None:
        for number, change in enumerate(changes, 1):
            progress(f"[{number}/{len(changes)}] {change.commit[:10]} {change.title[:70]}")
            results.append(await replay(source, change, operator))

    finished = await unless_interrupted(replay_each())
    totals = {}
    for name in MEASURES:
        totals[name] = sum(getattr(result, name) for result in results)
    if as_json:
        print_json({"changes": results, "totals": {"of": len(results), **totals}})
    else:
        _print_results(results, totals)
    return 0 if finished else INTERRUPTED


def _choose(source: SourceRepo, commit: str | None, limit: int) -> list[MergedChange]:
    if commit is not None:
        return [source.change(commit)]
    changes = source.recent_changes(limit)
    if not changes:
        problem = f"No recent commit of {source.folder} changes both code and tests."
        raise UserError(f"{problem} Name one with --commit.")
    return changes


def _print_results(results: list[ReplayResult], totals: dict[str, int]) -> None:
    for result in results:
        print(printable(f"{result.commit[:10]} {result.title}"))
        print(f"    {result.state or 'Not replayed'}, after {result.seconds} s")
        remarks = "\n".join([*result.notes, result.cause]).strip()
        if remarks:
            print(printable(textwrap.indent(remarks, "    ")))
    print(
        f"\nOf {len(results)}: {totals['ready']} READY, {totals['tests_ran']} with tests run, "
        f"{totals['proven']} proven by a test, {totals['every_check_passed']} with every check "
        f"passed, {totals['clean']} with all four."
    )
