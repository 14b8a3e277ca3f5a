"""Every built-in tool, and the sets by which a recipe can name several at once."""

from collections.abc import Iterable, Sequence

from pipeline.engine.recipes import Profile, Skill
from pipeline.engine.toolbox import basics, discovery, endings, processes, todos, workspace
from pipeline.engine.tools import Tool

_READING = (workspace.file_read, workspace.file_grep, workspace.file_list)

SETS: dict[str, Sequence[Tool]] = {
    "reading": _READING,
    "workspace": (*_READING, workspace.file_write, workspace.file_edit, workspace.exec_run),
    "discovery": (discovery.find_tools, discovery.describe_tool, discovery.recipe_describe),
    "manuals": (discovery.how_do_i, discovery.manual_list, discovery.manual_read),
    "plan": (todos.todo_create, todos.todo_update, todos.todo_remove),
    "processes": (processes.process_create, processes.process_steer, processes.process_status),
    "basics": (basics.notify, basics.current_time, basics.whoami),
}
DEFAULTS = ("tool_result_read", "discovery", "manuals", "plan", "processes", "basics")

_SINGLES = (
    *(tool for tools in SETS.values() for tool in tools),
    basics.tool_result_read,
    *endings.TOOLS,
)
TOOL_NAMES: dict[str, Sequence[Tool]] = {**{tool.name: [tool] for tool in _SINGLES}, **SETS}


def tools_for(
    recipe: Profile, skills: Sequence[Skill] = (), defaults: Sequence[str] = DEFAULTS
) -> dict[str, Tool]:
    added = named(
        [*defaults, *recipe.tools_add, *(name for skill in skills for name in skill.tools)]
    )
    removed = named(recipe.tools_remove)
    tools = {name: tool for name, tool in added.items() if name not in removed}
    has_scripts = "exec_run" in tools and any(skill.files for skill in skills)
    return tools | {"skill_run": workspace.skill_run} if has_scripts else tools


def named(names: Iterable[str]) -> dict[str, Tool]:
    return {tool.name: tool for name in names for tool in TOOL_NAMES[name]}
