"""A program of its own, which installs conda packages with py-rattler."""

import asyncio
import json
import shutil
import sys
from pathlib import Path


async def install(
    specs: list[str], constraints: list[str], channel: str, library: str, prefix: str
) -> None:
    sys.path.append(library)  # The folder that holds py-rattler.
    import rattler

    cache = Path.home() / "rattler"
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
        constraints=constraints,
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )
    # Its records hold each package's address, and with it any password of a mirror.
    shutil.rmtree(Path(prefix, "conda-meta"))


if __name__ == "__main__":
    try:
        asyncio.run(install(**json.loads(sys.argv[1])))
    except Exception as error:  # py-rattler's errors have no common class.
        sys.exit(str(error))
