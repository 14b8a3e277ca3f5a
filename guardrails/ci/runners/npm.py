"""Scripts in package.json, as npm, pnpm, yarn, bun and their helpers run them."""

import re
from dataclasses import replace
from fnmatch import fnmatch

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tree import (
    RepoTree,
    folder_of,
    join,
    string,
    string_table,
    strings,
    upwards,
    within,
)

_FOLDER = ("--prefix", "--cwd", "-C", "--dir")
_FILTER = ("--filter", "-F", "--workspace", "--scope")
_EVERY_PACKAGE = {"-r", "--recursive", "--workspaces", "-ws", "workspaces"}
_NOT_A_SCRIPT = {"run", "run-script", "workspace", "workspaces", "foreach", "recursive"}
_BUILT_IN = {
    "install",
    "i",
    "ci",
    "add",
    "publish",
    "pack",
    "audit",
    "config",
    "version",
    "cache",
    "link",
    "dedupe",
}


def scripts_in(tree: RepoTree, folder: str) -> dict[str, str]:
    return string_table(tree.json(join(folder, "package.json")), "scripts")


def manager(tree: RepoTree, folder: str) -> str:
    locks = {
        "pnpm-lock.yaml": "pnpm",
        "yarn.lock": "yarn",
        "bun.lock": "bun",
        "bun.lockb": "bun",
        "package-lock.json": "npm",
    }
    for parent in upwards(folder):
        stated = string(tree.json(join(parent, "package.json")), "packageManager").partition("@")[0]
        locked = [name for lock, name in locks.items() if join(parent, lock) in tree]
        if found := [name for name in (stated, *locked) if name in locks.values()]:
            return found[0]
    return "npm"


def members(tree: RepoTree, root: str) -> list[str]:
    """The packages of the workspace at `root`."""
    package = tree.json(join(root, "package.json"))
    globs = strings(package, "workspaces") + strings(package, "workspaces", "packages")
    globs += strings(tree.yaml(join(root, "pnpm-workspace.yaml")), "packages")
    folders = (
        [folder_of(path) for path in tree.paths if path.endswith("/package.json")] if globs else []
    )
    return [
        folder for folder in folders if any(_is_member(folder, join(root, glob)) for glob in globs)
    ]


def _is_member(folder: str, glob: str) -> bool:
    return fnmatch(folder, glob) and ("**" in glob or folder.count("/") == glob.count("/"))


def script(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    filters = (*_FILTER, "workspace", *(["-w"] if call.program == "npm" else []))
    if not (name := _script_name(call, filters)):
        return None
    folders = _folders(call, tree, call.values(*filters))
    rest = " ".join(
        word
        for word in call.quoted[call.words.index(name) + 1 :]
        if word not in ("--", "--if-present")
    )
    matching = [
        (folder, one)
        for folder in folders
        for one in scripts_in(tree, folder)
        if _is_named(one, name)
    ]
    if scripts := [
        one for folder, found in matching for one in _lifecycle(tree, folder, found, rest)
    ]:
        return RunnerTask(name, scripts, ecosystem="node")
    if call.program in ("npm", "node") or not folders:
        return RunnerTask(name, [], runs_offline="--if-present" in call.words)
    # Given no such script, the other managers run an installed program.
    program = f"node {name}" if join(folders[0], name) in tree else name
    return RunnerTask(
        "", [ShellScript(f"{program} {rest}", folders[0], call.script.source)], ecosystem="node"
    )


def _script_name(call: ShellCall, filters: tuple[str, ...]) -> str:
    if (call.program == "node" and "--run" not in call.words) or call.line.startswith("bun test"):
        return ""
    words = positional(call.arguments, *_FOLDER, *filters, "--shell")
    name = next((word for word in words if word not in _NOT_A_SCRIPT), "")
    return "" if name in _BUILT_IN and "run" not in call.words else name


def _is_named(script: str, asked: str) -> bool:
    """pnpm takes a pattern between slashes. It is read as a glob, since a repository's own could take forever."""
    if pattern := re.fullmatch(r"/\^?(.+?)\$?/", asked):
        return fnmatch(script, re.sub(r"\(.*\)|\.[*+]", "*", pattern[1]) + "*")
    return script == ("test" if asked == "t" else asked)


def _folders(call: ShellCall, tree: RepoTree, filters: list[str]) -> list[str]:
    cwd = join(call.cwd, "".join(call.values(*_FOLDER)[:1]))
    if not filters and not _EVERY_PACKAGE & set(call.words):
        return [
            next((folder for folder in upwards(cwd) if join(folder, "package.json") in tree), cwd)
        ]
    globs = [
        re.sub(r"^\./|\.\.\.|[{}^]", "", glob) for glob in filters if not glob.startswith("!")
    ] or ["*"]
    names = {
        folder: string(tree.json(join(folder, "package.json")), "name")
        for folder in members(tree, cwd)
    }
    return [
        at
        for at, name in names.items()
        if any(fnmatch(name, glob) or fnmatch(at, glob) for glob in globs)
    ]


def _lifecycle(tree: RepoTree, folder: str, name: str, arguments: str = "") -> list[ShellScript]:
    scripts = scripts_in(tree, folder)
    if name not in scripts:
        return []
    texts = [scripts.get(f"pre{name}"), f"{scripts[name]} {arguments}", scripts.get(f"post{name}")]
    return [ShellScript(text, folder, join(folder, "package.json")) for text in texts if text]


def several(call: ShellCall, tree: RepoTree) -> RunnerTask:
    run, known = f"{manager(tree, call.cwd)} run", scripts_in(tree, call.cwd)
    texts = []
    for word in positional(call.arguments, "-n", "--names", "-c"):
        glob, _, rest = re.sub(r"^(?:npm|pnpm|yarn|bun):", "", word).partition(" ")
        texts += [f"{run} {name} {rest}" for name in known if fnmatch(name, glob)] or [word]
    return RunnerTask(
        "", [replace(call.script, text=text, cwd=call.cwd) for text in texts], ecosystem="node"
    )


def across_workspace(call: ShellCall, tree: RepoTree) -> RunnerTask:
    words = call.values("-t", "--target", "--targets") or positional(call.arguments, *_FILTER)
    names = [
        name
        for word in words
        for name in word.split(",")
        if name not in ("run", "run-many", "affected")
    ]
    folders = [folder for folder in members(tree, call.cwd) if within(folder, call.cwd)]
    scripts = [
        one for name in names for folder in folders for one in _lifecycle(tree, folder, name)
    ]
    needs_history = bool(re.search(r"affected|--since|\[\S+\]", call.line))
    return RunnerTask(" ".join(names), scripts, runs_offline=not needs_history, ecosystem="node")
