"""Scripts in package.json, as npm, pnpm, yarn, bun and their helpers run them."""

import re
from dataclasses import replace
from fnmatch import fnmatch

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.runners.workspaces import members, name_of, with_dependencies
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tree import (
    RepoTree,
    folder_of,
    join,
    string,
    string_table,
    upwards,
    within,
)

_FOLDER = ("--prefix", "--cwd", "-C", "--dir")
_FILTER = ("--filter", "-F", "--workspace", "--scope")
_EVERY_PACKAGE = {"-r", "--recursive", "--workspaces", "-ws", "workspaces"}
_NOT_A_SCRIPT = {"run", "run-script", "workspace", "workspaces", "foreach", "recursive"}
_BUILT_IN = re.compile("install|i|ci|add|publish|pack|audit|config|version|cache|link|dedupe")
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}


def scripts_in(tree: RepoTree, folder: str) -> dict[str, str]:
    return string_table(tree.json(join(folder, "package.json")), "scripts")


def manager(tree: RepoTree, folder: str) -> str:
    """The package manager that the nearest `packageManager` field or lock file names."""
    for parent in upwards(folder):
        package = tree.json(join(parent, "package.json"))
        stated = string(package, "packageManager").partition("@")[0]
        if stated in _LOCK_FILES.values():
            return stated
        for lock, name in _LOCK_FILES.items():
            if join(parent, lock) in tree:
                return name
    return "npm"


def script(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    filters = [*_FILTER, "workspace"]
    if call.program == "npm":
        filters.append("-w")
    name = _script_name(call, filters)
    if not name:
        return None
    folders = _folders(call, tree, call.values(*filters))
    arguments = _passed_on(call, name)
    scripts: list[ShellScript] = []
    for folder in folders:
        for known in scripts_in(tree, folder):
            if _is_named(known, name):
                scripts += _lifecycle(tree, folder, known, arguments)
    if scripts:
        return RunnerTask(name, scripts, ecosystem="node")
    has_manifest = any(join(folder, "package.json") in tree for folder in folders)
    if call.program in ("npm", "node") or not has_manifest:
        return RunnerTask(name, [], runs_offline="--if-present" in call.words)
    # Given no such script, the other managers run an installed program.
    program = f"node {name}" if join(folders[0], name) in tree else name
    command = ShellScript(f"{program} {arguments}", folders[0], call.script.source)
    return RunnerTask("", [command], ecosystem="node")


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    folder = folder_of(path)
    return {f"npm {name}": _lifecycle(tree, folder, name) for name in scripts_in(tree, folder)}


def _script_name(call: ShellCall, filters: list[str]) -> str:
    if call.program == "node" and "--run" not in call.words:
        return ""
    if call.line.startswith("bun test"):
        return ""
    words = positional(call.arguments, *_FOLDER, *filters, "--shell")
    name = next((word for word in words if word not in _NOT_A_SCRIPT), "")
    return "" if _BUILT_IN.fullmatch(name) and "run" not in call.words else name


def _passed_on(call: ShellCall, name: str) -> str:
    """The arguments that reach the script. Npm keeps for itself each option before `--`."""
    words = list(call.quoted[call.words.index(name) + 1 :])
    if call.program == "npm":
        end = [*words, "--"].index("--")
        words[:end] = positional(words[:end], *_FOLDER, *_FILTER, "-w")
    return " ".join(word for word in words if word not in ("--", "--if-present"))


def _is_named(script: str, asked: str) -> bool:
    """Whether a script is one that was asked for.

    pnpm takes a regular expression between slashes. It is read as a glob, since a repository's
    own expression could take forever.
    """
    pattern = re.fullmatch(r"/\^?(.+?)\$?/", asked)
    if pattern:
        return fnmatch(script, re.sub(r"\(.*\)|\.[*+]", "*", pattern[1]) + "*")
    return script == ("test" if asked == "t" else asked)


def _folders(call: ShellCall, tree: RepoTree, filters: list[str]) -> list[str]:
    """The packages in which a call runs its script."""
    cwd = join(call.cwd, "".join(call.values(*_FOLDER)[:1]))
    if not filters and _EVERY_PACKAGE.isdisjoint(call.words):
        packages = [folder for folder in upwards(cwd) if join(folder, "package.json") in tree]
        return packages[:1] or [cwd]
    wanted = [glob for glob in filters if not glob.startswith("!")]
    globs = [re.sub(r"^\./|\.\.\.|[{}^]", "", glob) for glob in wanted] or ["*"]
    return [folder for folder in _in_order(tree, cwd) if _is_meant(tree, folder, globs)]


def _in_order(tree: RepoTree, root: str) -> list[str]:
    return with_dependencies(tree, root, members(tree, root))


def _is_meant(tree: RepoTree, folder: str, globs: list[str]) -> bool:
    return any(fnmatch(name_of(tree, folder), glob) or fnmatch(folder, glob) for glob in globs)


def _lifecycle(tree: RepoTree, folder: str, name: str, arguments: str = "") -> list[ShellScript]:
    """A script, between its `pre` and `post` scripts."""
    scripts = scripts_in(tree, folder)
    if name not in scripts:
        return []
    texts = [scripts.get(f"pre{name}"), f"{scripts[name]} {arguments}", scripts.get(f"post{name}")]
    path = join(folder, "package.json")
    return [ShellScript(text, folder, path, stops_on_error=False) for text in texts if text]


def several(call: ShellCall, tree: RepoTree) -> RunnerTask:
    """The scripts or commands that `run-s`, `concurrently` and the like are given."""
    run = f"{manager(tree, call.cwd)} run"
    known = scripts_in(tree, call.cwd)
    texts = []
    for word in positional(call.arguments, "-n", "--names", "-c"):
        glob, _, rest = re.sub(r"^(?:npm|pnpm|yarn|bun):", "", word).partition(" ")
        texts += [f"{run} {name} {rest}" for name in known if fnmatch(name, glob)] or [word]
    scripts = [replace(call.script, text=text, cwd=call.cwd) for text in texts]
    return RunnerTask("", scripts, ecosystem="node")


def across_workspace(call: ShellCall, tree: RepoTree) -> RunnerTask:
    """The scripts that turbo, lerna or nx run in each package."""
    words = call.values("-t", "--target", "--targets") or positional(call.arguments, *_FILTER)
    given = " ".join(words).replace(",", " ").split()
    names = [name for name in given if name not in ("run", "run-many", "affected")]
    folders = [folder for folder in _in_order(tree, call.cwd) if within(folder, call.cwd)]
    scripts: list[ShellScript] = []
    for name in names:
        for folder in folders:
            scripts += _lifecycle(tree, folder, name)
    needs_history = re.search(r"affected|--since|\[\S+\]", call.line)
    return RunnerTask(" ".join(names), scripts, runs_offline=not needs_history, ecosystem="node")
