"""python -m tests.faults FIRST LAST: run those seeds on every core, and report."""

import logging
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults.seeded import simulate

PROGRESS_EVERY = 250

logging.disable()
seeds = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
faults = Counter()
ends = Counter()
failed = 0
with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    results = pool.map(simulate, seeds, chunksize=10)
    for seed, result in zip(seeds, results, strict=True):
        faults += result.struck
        ends.update(result.ends)
        if result.broken:
            failed += 1
            print(f"seed {seed}: {'; '.join(result.broken)}  {dict(result.struck)}", flush=True)
        if seed % PROGRESS_EVERY == 0:
            print(f"seeds {seeds[0]} to {seed}: {failed} failed", flush=True)
print(f"faults: {dict(faults)}")
print(f"ends: {dict(ends)}")
print(f"{len(seeds) - failed} passed, {failed} failed")
sys.exit(bool(failed))
