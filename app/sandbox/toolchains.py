"""An environment is of use only with the toolchains that built it, so they are part of its name."""

import shutil
from pathlib import Path

from pipeline.hashing import digest

_PROGRAMS = ("python3", "node", "ruby", "rustc", "go", "java")


def fingerprint(search_path: str) -> str:
    """By each program's real path and size, which spares running them all."""
    files = [
        Path(found).resolve()
        for name in _PROGRAMS
        if (found := shutil.which(name, path=search_path))
    ]
    return digest([(str(file), file.stat().st_size) for file in files])[:8]
