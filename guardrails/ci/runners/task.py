"""What a task runner would do for a call."""

from dataclasses import dataclass

from guardrails.ci.shell import ShellScript


@dataclass(frozen=True)
class RunnerTask:
    name: str
    scripts: list[ShellScript]
    runs_offline: bool = (
        True  # False when the runner is not installed, or builds an environment as it starts.
    )
    ecosystem: str = ""
