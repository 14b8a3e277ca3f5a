"""The one name that Frankie installs. In a wheel, its five packages are under `frankie/_lib`.

Names such as `app` and `pipeline` are common, so they are neither claimed in the environment nor
looked up on a PYTHONPATH that may hold someone else's.
"""

import sys
from pathlib import Path


def main() -> None:
    """Run the `frankie` program."""
    here = Path(__file__).parent
    installed = here / "_lib"
    packages = installed if installed.is_dir() else here.parent  # Else this is a clone.
    sys.path.insert(0, str(packages))

    from handlers.cli.main import main as run_program

    run_program()
