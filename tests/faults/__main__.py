"""python -m tests.faults FIRST LAST: run those seeds on every core, and report."""

import logging
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults.seeded import simulate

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
print(f"faults: {dict(faults)}")
print(f"ends: {dict(ends)}")
print(f"{len(seeds) - failed} passed, {failed} failed")
sys.exit(bool(failed))
