"""Print the benchmark's table: `python -m evals.bench [PART...]`."""

import asyncio
import os
import sys
import time

import uvloop

from evals.bench import commands, dormancy, events, fleet, growth, reaction, turns
from evals.bench.rig import Part

PART_SECONDS = 600
PARTS: dict[str, Part] = {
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


async def main(names: list[str]) -> None:
    began = time.monotonic()
    print("| measure | figure | target | |\n|---|---|---|---|")
    for name in names:
        async with asyncio.timeout(PART_SECONDS):
            async for row in PARTS[name]():
                verdict = ("holds" if row.holds else "MISSED") if row.target else ""
                print(f"| {row.measure} | {row.figure} | {row.target} | {verdict} |", flush=True)
    load = ", ".join(f"{average:.1f}" for average in os.getloadavg())
    print(
        f"\n{time.monotonic() - began:.0f} s on {os.cpu_count()} cores. Load average at the end: {load}."
    )


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in PARTS]:
        print(
            f"There is no part {unknown[0]!r}. The parts are: {', '.join(PARTS)}.", file=sys.stderr
        )
        sys.exit(2)
    uvloop.run(main(sys.argv[1:] or list(PARTS)))
