"""Keep what is in FRANKIE_HOME private, even where all may read that folder."""

from pathlib import Path


def private_folder(folder: Path) -> Path:
    """Make a folder in the home that only its owner can read.

    The home's own mode is left alone, as others may use it.
    """
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    return folder
