"""Read tox's environments as scripts: what each installs, then what it runs."""

import re
import shlex

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import UNKNOWN, ShellCall, ShellScript
from guardrails.ci.tools import is_costly
from guardrails.ci.tree import (
    Fields,
    RepoTree,
    folder_of,
    items,
    join,
    string,
    string_table,
    strings,
    table,
)

_FOR_FACTORS = re.compile(r"([\w!,{}.-]+):\s+(.*)")
_WITH_DEFAULT = re.compile(r"\{(?:posargs:?|env:\w+:|tty:[^:{}]*:?)([^{}]*)\}")
_NESTED_AT_MOST = 3  # A default may have a default, as in `{posargs:{env:OPTIONS:-q}}`.
_INSTALL_OPTIONS = {"deps": "{}", "extras": ".[{}]", "dependency_groups": "--group {}"}


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    path, base, named = settings(tree, call.cwd)
    if not path:
        return None
    names = _asked_for(call, list(named))
    scripts = [_script(base | named.get(name, {}), name, path) for name in names]
    return RunnerTask("", scripts, runs_offline=False, ecosystem="python")


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    """The plain environment, the named ones, and one for each factor that has its own command."""
    used, base, named = settings(tree, folder_of(path))
    if used != path:
        return {}
    names = ["py", *named]
    for line in strings(base, "commands"):
        conditional = _FOR_FACTORS.match(line)
        if conditional:
            names += conditional[1].split(",")
    return {f"tox {name}": [_script(base | named.get(name, {}), name, path)] for name in names}


def _asked_for(call: ShellCall, known: list[str]) -> list[str]:
    factors = call.values("-f", "-m")
    names = [name for name in known if set(factors) & set(name.split("-"))] or factors
    names += call.values("-e")
    names += [word[2:] for word in call.arguments if re.match(r"-e\w", word)]
    if not names:
        variables = call.script.variables
        names = [variables.get("TOXENV") or variables.get("TOX_ENV") or "py"]
    return [name for name in ",".join(names).split(",") if not is_costly(name)]


def settings(tree: RepoTree, folder: str) -> tuple[str, Fields, dict[str, Fields]]:
    """The file that tox reads in a folder, its base environment, and its named ones."""
    path = join(folder, "tox.ini")
    sections = tree.ini(path)
    if sections:
        named = {}
        for title, section in sections.items():
            if title.startswith("testenv:"):
                for name in _spelled_out(title.removeprefix("testenv:")):
                    named[name] = _resolved(section, sections)
        return path, _resolved(sections.get("testenv", {}), sections), named

    path = tree.first(folder, "tox.toml", "pyproject.toml")
    tox = tree.toml(path) if path.endswith("tox.toml") else table(tree.toml(path), "tool", "tox")
    if not tox:
        return "", {}, {}
    named = {name: table(tox, "env", name) for name in table(tox, "env")}
    return path, table(tox, "env_run_base"), named


def _spelled_out(name: str) -> list[str]:
    """`py3{9,10}` as `py39` and `py310`."""
    found = re.fullmatch(r"(.*)\{(.*)\}(.*)", name)
    if not found:
        return [name]
    start, choices, end = found.groups()
    return [start + choice.strip() + end for choice in choices.split(",")]


def _resolved(section: Fields, sections: Fields) -> Fields:
    """Each value as a list of lines, with references to other sections filled in."""

    def referred_to(found: re.Match[str]) -> str:
        return string(sections, found[1], found[2])

    resolved = {}
    for key, text in string_table(section).items():
        text = re.sub(r"\{\[([^\]]+)\](\w+)\}", referred_to, text)
        lines = text.replace("\\\n", " ").split("\n")
        resolved[key] = [re.sub(r"\s#.*", "", line).strip() for line in lines if line.strip()]
    return resolved


def _script(environment: Fields, name: str, path: str) -> ShellScript:
    packages = []
    for key, form in _INSTALL_OPTIONS.items():
        packages += [form.format(_requirement(line)) for line in _lines(environment, key, name)]
    lines = [f"pip install {' '.join(packages)}"]
    for line in _lines(environment, "setenv", name) + _lines(environment, "set_env", name):
        variable, _, value = (part.strip() for part in line.partition("="))
        if variable.isidentifier() and "$" not in value:
            lines.append(f"export {variable}={shlex.quote(value)}")
    lines += [f"cd {folder}" for folder in strings(environment, "changedir") if "{" not in folder]
    for line in _lines(environment, "commands", name):
        command = line.lstrip("-! ")
        # A leading `-` ignores the exit status, and `!` inverts it.
        lines.append(command if command == line else f"{command} || true")
    return ShellScript("\n".join(lines), folder_of(path), path)


def _lines(environment: Fields, key: str, name: str) -> list[str]:
    """The lines of one setting that apply to the environment of this name."""
    lines = [_for_env(_as_line(item), name) for item in items(environment, key)]
    return [_substituted(line) for line in lines if line]


def _requirement(line: str) -> str:
    if line.startswith("-") or re.fullmatch(r"[\w-]+", line):
        return line
    return shlex.quote(line.replace(" ", ""))


def _as_line(item: object) -> str:
    """In TOML a command is a list of words, among which `posargs` is a table with a default."""
    if not isinstance(item, list):
        return string(item)
    words = []
    for word in item:
        words += strings(word) or strings(word, "default")
    return " ".join(words)


def _for_env(line: str, name: str) -> str:
    """The line without its condition, such as `py39-django: `, or nothing if that is not met."""
    conditional = _FOR_FACTORS.match(line)
    if not conditional:
        return line
    factors = name.split("-")
    for choice in conditional[1].split(","):
        if all(_is_met(factor, factors) for factor in choice.split("-")):
            return conditional[2]
    return ""


def _is_met(factor: str, factors: list[str]) -> bool:
    if factor.startswith("!"):
        return factor[1:] not in factors
    return factor in factors


def _substituted(line: str) -> str:
    line = re.sub(r"\{env_?python\}", "python", line)
    line = re.sub(r"\{(?:toxinidir|tox_root)\}", ".", line).replace("{/}", "/")
    for _ in range(_NESTED_AT_MOST):
        line = _WITH_DEFAULT.sub(r"\1", line)
    line = re.sub(r"--[\w-]+=\S*\{\S*", "", line)
    return re.sub(r"\{[^{}]*\}", UNKNOWN, line)
