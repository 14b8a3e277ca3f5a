"""Read a Makefile without running make."""

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import lru_cache

from guardrails.ci.runners.task import DefinedTasks, RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, folder_of, join

NAMES = ("GNUmakefile", "makefile", "Makefile")

_DEEPEST = 12
_BUILT_IN = {"MAKE": "make", "CURDIR": ".", "RM": "rm -f"}
_ASSIGNMENT = re.compile(r"(?:export |override )?\s*([\w.-]+)\s*(:{0,2}|[?+!])=\s*([^#]*)")
_RULE = re.compile(r"([^\s:#=][^:#=]*)::?([^=#;]*)(?:;(.*)|#.*)?$")
_REFERENCE = re.compile(r"\$\(([^()]*)\)|\$\{([^{}]*)\}|\$([@<^*])")
# These stand in for the shell's own `$`, `(` and `)`, to keep them apart from make's.
_DOLLAR = "\ue000"
_OPEN = "\ue001"
_CLOSE = "\ue002"


@dataclass
class Makefile:
    variables: dict[str, str] = field(default_factory=_BUILT_IN.copy)
    needs: dict[str, list[str]] = field(default_factory=dict)
    recipes: dict[str, list[str]] = field(default_factory=dict)
    complete: bool = True  # False when targets may come from somewhere that was not read.

    def rule_for(self, target: str) -> str:
        """The target's own rule, or else the longest pattern rule that matches it."""
        if target in self.recipes:
            return target
        patterns = [rule for rule in self.recipes if "%" in rule]
        matching = [rule for rule in patterns if fnmatch(target, rule.replace("%", "*"))]
        return max(matching, key=len, default="")

    @property
    def ignores_errors(self) -> bool:
        has_flag = re.search(r"-i\b|ignore", self.variables.get("MAKEFLAGS", ""))
        has_no_shell = re.search(r"\b(true|echo)\b", self.variables.get("SHELL", ""))
        return ".IGNORE" in self.recipes or bool(has_flag or has_no_shell)

    def expand(self, text: str, target: str = "") -> str:
        for _ in range(_DEEPEST):
            text = text.replace("$$", _DOLLAR)
            text = _REFERENCE.sub(lambda found: self._value(found, target), text)[:20_000]
        return text.translate(str.maketrans(_DOLLAR + _OPEN + _CLOSE, "$()"))

    def _value(self, found: re.Match[str], target: str) -> str:
        name = found[1] or found[2] or found[3] or ""
        if name.startswith("shell "):
            return _DOLLAR + _OPEN + name.removeprefix("shell ") + _CLOSE
        if name.startswith("foreach "):
            return name.split(",", 2)[-1]  # Its body, once.
        if re.fullmatch(r"[\w.-]+", name):
            return self.variables.get(name, "")[:2000]
        return target if name == "@" else _DOLLAR + "UNKNOWN"


def read(tree: RepoTree, path: str) -> Makefile:
    """The Makefile, with the files that it includes."""
    missing: list[str] = []

    def included(found: re.Match[str]) -> str:
        paths = [join(folder_of(path), name) for name in found[1].split()]
        missing.extend(one for one in paths if one not in tree)
        return "\n".join(map(tree.text, paths))

    makefile = _parse(re.sub(r"(?m)^-?include +(.+)$", included, tree.text(path)))
    return replace(makefile, complete=makefile.complete and not missing)


@lru_cache(maxsize=4)  # Each prerequisite is followed as a call of make of its own.
def _parse(text: str) -> Makefile:
    makefile = Makefile()
    targets: list[str] = []
    overrides = False  # A second recipe replaces the first, except under `::` or a condition.
    is_conditional = bool(re.search(r"(?m)^ *ifn?(eq|def)\b", text))
    for line in re.sub(r"\\\n\s*", " ", text).split("\n"):
        if line.startswith("\t"):
            for target in targets:
                earlier = [] if overrides else makefile.recipes[target]
                makefile.recipes[target] = [*earlier, line.strip()]
            overrides = False
            continue
        assignment = _ASSIGNMENT.match(line.strip())
        rule = _RULE.match(line)
        if assignment:
            _assign(makefile.variables, *assignment.groups())
        elif rule:
            targets = _add_rule(makefile, *rule.groups(""))
            overrides = "::" not in line and not is_conditional
    return makefile


def _assign(variables: dict[str, str], name: str, operator: str, value: str) -> None:
    if operator == "+":
        variables[name] = f"{variables.get(name, '')} {value.strip()}"
    elif operator != "?" or name not in variables:
        variables[name] = value.strip()


def _add_rule(makefile: Makefile, names: str, needs: str, recipe: str) -> list[str]:
    targets = makefile.expand(names).split()
    if "$" in names:
        makefile.complete = False
    for target in targets:
        makefile.needs.setdefault(target, []).append(needs.replace("|", " "))
        lines = makefile.recipes.setdefault(target, [])
        if recipe:
            lines.append(recipe.strip())
    return targets


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    cwd = join(call.cwd, "".join(call.values("-C", "--directory")[:1]))
    path = tree.first(cwd, *(call.values("-f", "--file") or NAMES))
    words = [word for word in positional(call.arguments, "-C", "-f") if not word.isdigit()]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    makefile = read(tree, path)
    makefile.variables = {**call.script.variables, **makefile.variables, **given}
    if "-i" in call.arguments:
        makefile.variables["MAKEFLAGS"] = "-i"
    targets = [word for word in words if "=" not in word] or _default_targets(makefile)
    scripts: list[ShellScript] = []
    for target in targets:
        scripts += _scripts(makefile, target, cwd, path)
    has_rules = all(map(makefile.rule_for, targets))
    return RunnerTask(" ".join(targets), scripts, runs_offline=has_rules)


def defined(tree: RepoTree, path: str) -> DefinedTasks:
    makefile = read(tree, path)
    return {
        f"make {target}": _scripts(makefile, target, folder_of(path), path)
        for target in makefile.recipes
        if not target.startswith(".")
    }


def _default_targets(makefile: Makefile) -> list[str]:
    targets = [target for target in makefile.recipes if not target.startswith(".")]
    return makefile.variables.get(".DEFAULT_GOAL", "").split() or targets[:1]


def _scripts(makefile: Makefile, target: str, cwd: str, path: str) -> list[ShellScript]:
    """One for each prerequisite, then one for each line of the recipe."""
    rule = makefile.rule_for(target)
    needed = makefile.expand(" ".join(makefile.needs.get(rule, []))).split()
    lines = [f"make {name}" for name in needed if name in makefile.recipes]
    lines += [makefile.expand(line, target) for line in makefile.recipes.get(rule, [])]
    return [
        ShellScript(
            text=line.lstrip("@+- "),
            cwd=cwd,
            source=path,
            stops_on_error=False,
            failure_ignored=makefile.ignores_errors or line.lstrip("@+ ").startswith("-"),
            environment=makefile.variables,
        )
        for line in lines
    ]
