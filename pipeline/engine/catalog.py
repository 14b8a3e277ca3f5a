"""Every built-in tool, and the sets by which a recipe can name several at once."""

from collections.abc import Iterable, Sequence

from pipeline.engine.recipes import RecipeProfile, Skill
from pipeline.engine.toolbox import (
    background,
    basics,
    browser,
    discovery,
    endings,
    files,
    processes,
    shell,
    todos,
)
from pipeline.engine.tools import Tool

_READING = (files.file_read, files.file_grep, files.file_list)
_BACKGROUND = (background.exec_start, background.exec_output, background.exec_stop)

SETS: dict[str, Sequence[Tool]] = {
    "reading": _READING,
    "workspace": (*_READING, files.file_write, files.file_edit, shell.exec_run, *_BACKGROUND),
    "background": _BACKGROUND,
    "browser": (browser.browser, *_BACKGROUND),
    "discovery": (discovery.find_tools, discovery.describe_tool, discovery.recipe_describe),
    "manuals": (discovery.how_do_i, discovery.manual_list, discovery.manual_read),
    "plan": (todos.todo_create, todos.todo_update, todos.todo_remove),
    "processes": (processes.process_create, processes.process_steer, processes.process_status),
    "basics": (basics.notify, basics.current_time, basics.whoami),
}
DEFAULTS = ("tool_result_read", "discovery", "manuals", "plan", "processes", "basics")

_IN_NO_SET = (basics.tool_result_read, *endings.TOOLS)


def _by_name() -> dict[str, Sequence[Tool]]:
    found: dict[str, Sequence[Tool]] = {}
    for tools in (*SETS.values(), _IN_NO_SET):
        for tool in tools:
            found[tool.name] = [tool]
    return found | SETS


TOOL_NAMES = _by_name()  # All that a recipe can name: each tool, and each set.


def tools_for(
    recipe: RecipeProfile,
    skills: Sequence[Skill] = (),
    defaults: Sequence[str] = DEFAULTS,
) -> dict[str, Tool]:
    """The defaults and what the recipe and the skills add, without what the recipe removes."""
    wanted = [*defaults, *recipe.tools_add]
    for skill in skills:
        wanted += skill.tools
    tools = named(wanted)
    for name in named(recipe.tools_remove):
        tools.pop(name, None)
    if "exec_run" not in tools:  # A recipe that may not run commands may not start any.
        for name in named(["browser"]):
            tools.pop(name, None)

    has_scripts = any(skill.files for skill in skills)
    if has_scripts and "exec_run" in tools:
        tools["skill_run"] = shell.skill_run
    return tools


def named(names: Iterable[str]) -> dict[str, Tool]:
    """The tools that these names of tools and sets stand for."""
    tools = {}
    for name in names:
        for tool in TOOL_NAMES[name]:
            tools[tool.name] = tool
    return tools
