"""Hand each request to whoever is watching a folder, and wait for their reply."""

import asyncio
import base64
import copy
import hashlib
import json
from pathlib import Path

from evals.simulator.model.rules import Json, images
from evals.simulator.model.server import Turn


class Relay:
    """Writes NNN.request.json, and waits for NNN.reply.json.

    A reply is a list of content blocks, whose calls need no id. Each picture is written to a file,
    which the request names in place of its data.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._numbers: dict[str, int] = {}

    async def __call__(self, request: Json) -> Turn:
        text = json.dumps(self._with_pictures_as_files(request), indent=1)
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

    def _with_pictures_as_files(self, request: Json) -> Json:
        request = copy.deepcopy(request)
        for message in request["messages"]:
            for image in images(message["content"]):
                content = base64.b64decode(image["source"]["data"])
                extension = image["source"]["media_type"].removeprefix("image/")
                file = self._folder / f"{hashlib.sha256(content).hexdigest()[:12]}.{extension}"
                file.write_bytes(content)
                image["source"] = {"type": "file", "path": str(file)}
        return request
