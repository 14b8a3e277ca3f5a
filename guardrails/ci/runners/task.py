"""What a task runner would do for a call."""

from dataclasses import dataclass

from guardrails.ci.shell import ShellScript

# The tasks that one file defines: the scripts of each, by the command that runs it.
DefinedTasks = dict[str, list[ShellScript]]


@dataclass(frozen=True)
class RunnerTask:
    name: str
    scripts: list[ShellScript]
    # False when the runner is not installed, or builds an environment as it starts.
    runs_offline: bool = True
    ecosystem: str = ""
