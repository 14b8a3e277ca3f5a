"""An environment is of use only with the toolchains that built it, so they are part of its name."""

import shutil
from pathlib import Path

from pipeline.hashing import digest

_PROGRAMS = ("python3", "node", "ruby", "rustc", "go", "java")


def fingerprint(search_path: str) -> str:
    """A short hash of each program's real path and size, which spares running them all."""
    programs = []
    for name in _PROGRAMS:
        found = shutil.which(name, path=search_path)
        if found:
            file = Path(found).resolve()
            programs.append((str(file), file.stat().st_size))
    return digest(programs)[:8]
