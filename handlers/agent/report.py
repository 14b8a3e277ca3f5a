"""How a stretch of work ended."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from handlers.agent.session import Delivery
from pipeline.engine.journal import Process, Status
from pipeline.engine.tools import HandOffDecision

INTERRUPTED = 130  # The shell's own status for Ctrl-C.


@dataclass(frozen=True)
class Trouble:
    text: str
    exit_status: int


@dataclass(frozen=True)
class Report:
    id: str
    process: Process
    cost: float  # With that of sub-workers and hooks.
    delivery: Delivery
    patch_file: Path
    trouble: Trouble | None

    @property
    def exit_status(self) -> int:
        if self.trouble:
            return self.trouble.exit_status
        if self.process.status is Status.BLOCKED or self._handed_off or self.delivery.conflict:
            return 1
        return 0 if self.process.status is Status.IDLE else INTERRUPTED

    def as_json(self) -> str:
        process = self.process
        return json.dumps(
            {
                "id": self.id,
                "status": process.status,
                "stop": process.stopped and process.stopped.stop,
                "verdict": process.verdict and process.verdict.tool,
                "text": self._said,
                "files": self.delivery.files,
                "unapplied_patch": str(self.patch_file) if self.delivery.conflict else None,
                "cost": round(self.cost, 4),
                "usage": asdict(process.usage),
            }
        )

    def as_text(self, in_chat: bool) -> str:
        process = self.process
        streamed = process.status is Status.IDLE and not process.verdict and not self.trouble
        state = (
            "handed off"
            if self._handed_off
            else process.status
            if process.stopped
            else "unfinished"
        )
        resumable = process.length and process.status is not Status.CLOSED and not in_chat
        last = (
            f"[{state}, ${self.cost:.2f}]"
            + f" To go on: frankie agent --resume {self.id}" * bool(resumable)
        )
        return "\n" + "\n".join(filter(None, ["" if streamed else self._said, self._files, last]))

    @property
    def _said(self) -> str:
        if self.trouble:
            return self.trouble.text
        if verdict := self.process.verdict:
            return "\n".join(str(value) for value in verdict.content.values() if value)
        return self.process.stopped.text if self.process.stopped else ""

    @property
    def _files(self) -> str:
        if conflict := self.delivery.conflict:
            return f"Nothing was applied, as your files changed meanwhile.\n{conflict}\nThe patch is {self.patch_file}"
        return f"Changed: {', '.join(self.delivery.files)}" if self.delivery.files else ""

    @property
    def _handed_off(self) -> bool:
        return bool(self.process.verdict and self.process.verdict.tool == HandOffDecision.tool)
