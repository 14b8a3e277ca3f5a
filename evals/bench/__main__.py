"""Print the benchmark's table: `python -m evals.bench [PART...] [--repo PATH[@COMMIT]]...`."""

import argparse
import asyncio
import os
import time
from functools import partial

import uvloop

from evals.bench import commands, dormancy, events, fleet, growth, reaction, turns, waiting
from evals.bench.rig import BenchPart, Measurement

PART_SECONDS = 3600


def parts(repositories: list[str]) -> dict[str, BenchPart]:
    return {
        "waiting": waiting.sleeping_suite,
        "sandbox": waiting.fresh_sandbox,
        "long": waiting.long_suite,
        "repos": partial(waiting.real_repositories, repositories),
        "label": reaction.label,
        "wake": reaction.wake,
        "turns": turns.turns,
        "events": events.unconcerned,
        "stored": events.stored,
        "calls": fleet.calls,
        "dormant": dormancy.dormant,
        "fifty": fleet.fifty,
        "growth": growth.growth,
        "commands": commands.on_repositories,
        "operating": commands.on_stores,
        "evals": commands.on_cases,
    }


async def print_table(chosen: list[BenchPart]) -> None:
    began = time.monotonic()
    print("| measure | figure | target | |\n|---|---|---|---|")
    for part in chosen:
        async with asyncio.timeout(PART_SECONDS):
            async for row in part():
                cells = (row.measure, row.figure, row.target, _verdict(row))
                print(f"| {' | '.join(cells)} |", flush=True)
    seconds = time.monotonic() - began
    load = ", ".join(f"{average:.1f}" for average in os.getloadavg())
    print(f"\n{seconds:.0f} s on {os.cpu_count()} cores. Load average at the end: {load}.")


def _verdict(row: Measurement) -> str:
    if not row.target:
        return ""
    return "holds" if row.holds else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evals.bench")
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--repo", action="append", default=[], metavar="PATH[@COMMIT]")
    arguments = parser.parse_args()
    known = parts(arguments.repo)
    for name in arguments.parts:
        if name not in known:
            parser.error(f"There is no part {name!r}. The parts are: {', '.join(known)}.")
    uvloop.run(print_table([known[name] for name in arguments.parts or known]))


if __name__ == "__main__":
    main()
