"""Hand each request to whoever is watching a folder, and wait for their reply."""

import asyncio
import json
from pathlib import Path

from evals.simulator.model.rules import Json
from evals.simulator.model.server import Turn


class Relay:
    """Writes NNN.request.json, and waits for NNN.reply.json.

    A reply is a list of content blocks, whose calls need no id.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._numbers: dict[str, int] = {}

    async def __call__(self, request: Json) -> Turn:
        text = json.dumps(request, indent=1)
        # A client's retry is the same request.
        number = self._numbers.setdefault(text, len(self._numbers) + 1)
        draft = self._folder / "draft"
        draft.write_text(text)
        draft.rename(self._folder / f"{number:03}.request.json")
        while True:
            try:
                return Turn(json.loads((self._folder / f"{number:03}.reply.json").read_text()))
            except (FileNotFoundError, json.JSONDecodeError):
                await asyncio.sleep(0.1)
