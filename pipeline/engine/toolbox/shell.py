"""The tools that run commands in the sandbox."""

import base64
import io
import tarfile
from typing import Annotated

from pydantic import Field

from pipeline.engine.recipes import Skill
from pipeline.engine.toolbox.sandbox_calls import command_output, reserve_seconds
from pipeline.engine.tools import ToolContext, ToolError, tool

SKILL_LIMIT = 75_000  # Packed. It travels inside one command, and Linux allows an argument 128 KB.

Seconds = Annotated[int, Field(ge=1)]


@tool
async def exec_run(context: ToolContext, command: str, seconds: Seconds = 120) -> str:
    """Run a bash command at the repository's root. There is no network, and nothing outlives the
    command. A file that a command creates joins your change only after `git add`."""
    return await _run(context, command, seconds)


@tool
async def skill_run(context: ToolContext, skill: str, command: str, seconds: Seconds = 120) -> str:
    """Like exec_run, with an active skill's own files in the folder $SKILL_DIR."""
    if skill not in context.skills:
        raise ToolError(f"The active skills are: {', '.join(context.skills)}.")
    archive = _packed(context.skills[skill])
    script = [
        "export SKILL_DIR=$(mktemp -d)",
        f'echo {archive} | base64 -d | tar -xzmC "$SKILL_DIR"',
        command,
    ]
    return await _run(context, "\n".join(script), seconds)


async def _run(context: ToolContext, command: str, seconds: float) -> str:
    seconds = reserve_seconds(context, seconds)
    return await command_output(context, "shell", command=command, seconds=seconds)


def _packed(skill: Skill) -> str:
    """The skill's files as a base64 archive.

    They come from the trusted copy: the workspace's own may have been changed, and an operator's
    skill is not there.
    """
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, path in skill.files.items():
            content = skill.source[path]
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755
            archive.addfile(member, io.BytesIO(content))
    if packed.tell() > SKILL_LIMIT:
        raise ToolError(
            f"The files of {skill.name} are past the limit of {SKILL_LIMIT:,} bytes packed. "
            "Use exec_run."
        )
    return base64.b64encode(packed.getvalue()).decode()
