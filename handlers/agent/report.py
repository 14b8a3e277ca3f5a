"""How a stretch of work ended."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from handlers.agent.session import CopiedChange
from pipeline.engine.journal import Process, Status
from pipeline.engine.tools import HandOffDecision

INTERRUPTED = 130  # The shell's own status for Ctrl-C.


@dataclass(frozen=True)
class AgentFailure:
    """What stopped the work from outside, such as a cap or an outage."""

    text: str
    exit_status: int


@dataclass(frozen=True)
class AgentReport:
    id: str
    process: Process
    cost: float  # With that of sub-workers and hooks.
    change: CopiedChange
    patch_file: Path
    failure: AgentFailure | None

    @property
    def exit_status(self) -> int:
        if self.failure:
            return self.failure.exit_status
        if self.process.status is Status.BLOCKED or self._handed_off or self.change.conflict:
            return 1
        return 0 if self.process.status is Status.IDLE else INTERRUPTED

    def as_json(self) -> str:
        process = self.process
        return json.dumps(
            {
                "id": self.id,
                "status": process.status,
                "stop": process.stopped.stop if process.stopped else None,
                "verdict": process.verdict.tool if process.verdict else None,
                "text": self._final_text,
                "files": self.change.files,
                "unapplied_patch": str(self.patch_file) if self.change.conflict else None,
                "cost": round(self.cost, 4),
                "usage": asdict(process.usage),
            }
        )

    def as_text(self, in_chat: bool) -> str:
        process = self.process
        lines = []
        was_streamed = process.status is Status.IDLE and not process.verdict and not self.failure
        if not was_streamed:
            lines.append(self._final_text)
        lines.append(self._files)

        summary = f"[{self._state}, ${self.cost:.2f}]"
        can_resume = process.length and process.status is not Status.CLOSED
        if can_resume and not in_chat:
            summary += f" To go on: frankie agent --resume {self.id}"
        lines.append(summary)
        return "\n" + "\n".join(filter(None, lines))

    @property
    def _state(self) -> str:
        if self._handed_off:
            return "handed off"
        return self.process.status if self.process.stopped else "unfinished"

    @property
    def _final_text(self) -> str:
        if self.failure:
            return self.failure.text
        if self.process.verdict:
            values = self.process.verdict.content.values()
            return "\n".join(str(value) for value in values if value)
        return self.process.stopped.text if self.process.stopped else ""

    @property
    def _files(self) -> str:
        if self.change.conflict:
            return (
                "Nothing was applied, as your files changed meanwhile.\n"
                f"{self.change.conflict}\n"
                f"The patch is {self.patch_file}"
            )
        if self.change.files:
            return f"Changed: {', '.join(self.change.files)}"
        return ""

    @property
    def _handed_off(self) -> bool:
        verdict = self.process.verdict
        return verdict is not None and verdict.tool == HandOffDecision.tool
