"""On the PYTHONPATH of a check, for a Python outside the environments that set-up has hooked."""

import sys
from contextlib import suppress
from pathlib import Path

here = Path(__file__).parent
sys.path[:] = [entry for entry in sys.path if entry != str(here)]
startup = here.parent / "startup.py"
exec(
    compile(startup.read_bytes(), "<startup>", "exec"),
    {"__name__": "startup", "__file__": str(startup)},
)

# This file has hidden any other of its name. The import system expects to find one here after.
ours = sys.modules.pop("sitecustomize")
with suppress(ImportError):
    __import__("sitecustomize")
sys.modules.setdefault("sitecustomize", ours)
