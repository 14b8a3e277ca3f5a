"""Read tox's environments as scripts: what each installs, then what it runs."""

import re
import shlex

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript
from guardrails.ci.tools import is_costly
from guardrails.ci.tree import Fields, RepoTree, items, join, string, string_table, strings, table

_FOR_FACTORS = re.compile(r"([\w!,{}.-]+):\s+(.*)")
_INSTALL_OPTIONS = {"deps": "{}", "extras": ".[{}]", "dependency_groups": "--group {}"}


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path, base, named = settings(tree, call.cwd)
    if not path:
        return None
    names = _asked(call, list(named))
    scripts = [_script({**base, **named.get(name, {})}, name, call.cwd, path) for name in names]
    return RunnerTask("", scripts, runs_offline=False, ecosystem="python")


def _asked(call: ShellCall, known: list[str]) -> list[str]:
    factors = call.values("-f", "-m")
    names = [name for name in known if set(factors) & set(name.split("-"))] or factors
    names += call.values("-e") + [word[2:] for word in call.arguments if re.match(r"-e\w", word)]
    names = names or [
        call.script.variables.get("TOXENV") or call.script.variables.get("TOX_ENV") or "py"
    ]
    return [name for name in ",".join(names).split(",") if not is_costly(name)]


def settings(tree: RepoTree, folder: str) -> tuple[str, Fields, dict[str, Fields]]:
    """The file, the base environment, and the named ones."""
    if sections := tree.ini(path := join(folder, "tox.ini")):
        resolved = {name: _resolved(section, sections) for name, section in sections.items()}
        named = {
            one: resolved[name]
            for name in sections
            if name.startswith("testenv:")
            for one in _spelled_out(name[8:])
        }
        return path, resolved.get("testenv", {}), named
    path = tree.first(folder, "tox.toml", "pyproject.toml")
    tox = tree.toml(path) if path.endswith("tox.toml") else table(tree.toml(path), "tool", "tox")
    return (
        path if tox else "",
        table(tox, "env_run_base"),
        {name: table(tox, "env", name) for name in table(tox, "env")},
    )


def _spelled_out(name: str) -> list[str]:
    found = re.fullmatch(r"(.*)\{(.*)\}(.*)", name)
    return [found[1] + one.strip() + found[3] for one in found[2].split(",")] if found else [name]


def _resolved(section: Fields, sections: Fields) -> Fields:
    def lines(text: str) -> list[str]:
        text = re.sub(
            r"\{\[([^\]]+)\](\w+)\}", lambda found: string(sections, found[1], found[2]), text
        )
        return [
            re.sub(r"\s#.*", "", line).strip()
            for line in text.replace("\\\n", " ").split("\n")
            if line.strip()
        ]

    return {key: lines(text) for key, text in string_table(section).items()}


def _script(environment: Fields, name: str, cwd: str, path: str) -> ShellScript:
    def lines(key: str) -> list[str]:
        return [
            _substituted(line)
            for item in items(environment, key)
            if (line := _for_env(_as_line(item), name))
        ]

    wanted = [
        form.format(_requirement(line))
        for key, form in _INSTALL_OPTIONS.items()
        for line in lines(key)
    ]
    commands = [line.lstrip("-! ") for line in lines("commands")]
    moved = [f"cd {folder}" for folder in strings(environment, "changedir") if "{" not in folder]
    return ShellScript("\n".join([f"pip install {' '.join(wanted)}", *moved, *commands]), cwd, path)


def _requirement(line: str) -> str:
    return (
        line
        if line.startswith("-") or re.fullmatch(r"[\w-]+", line)
        else shlex.quote(line.replace(" ", ""))
    )


def _as_line(item: object) -> str:
    if isinstance(item, list):
        return " ".join(
            word if isinstance(word, str) else " ".join(strings(word, "default")) for word in item
        )
    return item if isinstance(item, str) else ""


def _for_env(line: str, name: str) -> str:
    if not (found := _FOR_FACTORS.match(line)):
        return line
    factors = set(name.split("-"))
    choices = [choice.split("-") for choice in found[1].split(",")]
    applies = any(
        all((part.lstrip("!") in factors) != part.startswith("!") for part in parts)
        for parts in choices
    )
    return found[2] if applies else ""


def _substituted(line: str) -> str:
    line = re.sub(
        r"\{(?:toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", line)
    ).replace("{/}", "/")
    line = re.sub(r"\{(?:posargs:?|env:\w+:|tty:[^:{}]*:?)([^{}]*)\}", r"\1", line)
    return re.sub(r"\{[^{}]*\}", UNKNOWN, re.sub(r"--[\w-]+=\S*\{\S*", "", line))
