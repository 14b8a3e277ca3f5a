"""What a task runner would do for a call."""

from dataclasses import dataclass

from pipeline.profile.shell import Script


@dataclass(frozen=True)
class Task:
    name: str
    scripts: list[Script]
    runs_offline: bool = (
        True  # False when the runner is not installed, or builds an environment as it starts.
    )
    ecosystem: str = ""
