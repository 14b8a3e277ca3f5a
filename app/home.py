"""What is kept in FRANKIE_HOME is private, even where a person has made that folder for all to read."""

from pathlib import Path


def private_folder(folder: Path) -> Path:
    """One directly in the home. The home's own mode is left alone, as it may be a folder that others use."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    return folder
