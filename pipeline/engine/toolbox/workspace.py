"""The tools that run in the sandbox."""

import base64
import io
import tarfile
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from pipeline.engine.recipes import Skill
from pipeline.engine.tools import Line, ToolError, reads, tool

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

SKILL_LIMIT = 75_000  # Packed. It travels inside one command, and Linux allows an argument 128 KB.

Seconds = Annotated[int, Field(ge=1)]


@reads
async def file_read(agent: "Agent", path: str, start: Line = 1, lines: Line = 600) -> str:
    """Read a text file, from line `start`. Each line is preceded by its number and a tab."""
    return await _ask(agent, "read", path=path, start=start, lines=lines)


@tool
async def file_write(agent: "Agent", path: str, content: str) -> str:
    """Create a file, or replace all of it. To change part of a file, use file_edit."""
    return await _ask(agent, "write", path=path, content=content)


@tool
async def file_edit(agent: "Agent", path: str, old: str, new: str) -> str:
    """Replace `old`, which must match exactly one place in the file, white space included."""
    return await _ask(agent, "edit", path=path, old=old, new=new)


@reads
async def file_grep(
    agent: "Agent", pattern: str, path: str = ".", context: Annotated[int, Field(ge=0)] = 0
) -> str:
    """Search files with a Perl-style regular expression. `path` is a file, a folder or a glob such as `*.py`.
    `context` adds that many lines around each match."""
    return await _ask(agent, "grep", pattern=pattern, path=path, context=context)


@reads
async def file_list(agent: "Agent", path: str = ".") -> str:
    """List the repository's files under a folder, or those that match a glob."""
    return await _ask(agent, "list", path=path)


@tool
async def exec_run(agent: "Agent", command: str, seconds: Seconds = 120) -> str:
    """Run a bash command at the repository's root. There is no network, and nothing outlives the command.
    A file that a command creates joins your change only after `git add`."""
    return await _shell(agent, command, seconds)


@tool
async def skill_run(agent: "Agent", skill: str, command: str, seconds: Seconds = 120) -> str:
    """Like exec_run, with an active skill's own files in the folder $SKILL_DIR."""
    if skill not in agent.skills:
        raise ToolError(f"The active skills are: {', '.join(agent.skills)}.")
    unpack = f'export SKILL_DIR=$(mktemp -d); echo {_packed(agent.skills[skill])} | base64 -d | tar -xzmC "$SKILL_DIR"'
    return await _shell(agent, f"{unpack}\n{command}", seconds)


def _packed(skill: Skill) -> str:
    """From the trusted copy: the workspace's own may have been changed, and an operator's skill is not there."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, path in skill.files.items():
            member, content = tarfile.TarInfo(name), skill.source[path]
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    if packed.tell() > SKILL_LIMIT:
        raise ToolError(
            f"The files of {skill.name} are past the limit of {SKILL_LIMIT:,} bytes packed. Use exec_run."
        )
    return base64.b64encode(packed.getvalue()).decode()


async def _shell(agent: "Agent", command: str, seconds: float) -> str:
    limit = min(seconds, agent.engine.timeouts.command)
    agent.engine.deadline.need(limit)
    return await _ask(agent, "shell", command=command, seconds=limit)


async def _ask(agent: "Agent", operation: str, **arguments: Any) -> str:
    answer = await agent.sandbox.call(operation, **arguments)
    if "error" in answer:
        raise ToolError(str(answer["error"]))
    return str(answer["output"])
