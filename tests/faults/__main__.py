"""python -m tests.faults FIRST LAST: run those seeds on every core, and report."""

import logging
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.faults.seeded import simulate

logging.disable()
seeds = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
faults, ends, failed = Counter(), Counter(), 0
with ProcessPoolExecutor() as pool:
    for seed, (broken, struck, end) in zip(
        seeds, pool.map(simulate, seeds, chunksize=10), strict=True
    ):
        faults += struck
        ends[end] += 1
        if broken:
            failed += 1
            print(f"seed {seed}: {'; '.join(broken)}  {dict(struck)}", flush=True)
print(f"faults: {dict(faults)}\nends: {dict(ends)}\n{len(seeds) - failed} passed, {failed} failed")
sys.exit(bool(failed))
