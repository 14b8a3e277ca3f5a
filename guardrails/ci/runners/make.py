"""Read a Makefile without running make."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatch

from guardrails.ci.runners.task import RunnerTask
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tree import RepoTree, folder_of, join

NAMES = ("GNUmakefile", "makefile", "Makefile")

_DEEPEST = 12
_ASSIGNMENT = re.compile(r"(?:export |override )?\s*([\w.-]+)\s*(:{0,2}|[?+!])=\s*([^#]*)")
_RULE = re.compile(r"([^\s:#=][^:#=]*)::?([^=#;]*)(?:;(.*)|#.*)?$")
_REFERENCE = re.compile(r"\$\(([^()]*)\)|\$\{([^{}]*)\}|\$([@<^*])")
_DOLLAR, _OPEN, _CLOSE = (
    "\ue000",
    "\ue001",
    "\ue002",
)  # Keep the shell's own syntax apart from make's.


@dataclass
class Makefile:
    variables: dict[str, str] = field(
        default_factory=lambda: {"MAKE": "make", "CURDIR": ".", "RM": "rm -f"}
    )
    needs: dict[str, list[str]] = field(default_factory=dict)
    recipes: dict[str, list[str]] = field(default_factory=dict)
    complete: bool = True  # False when targets may come from somewhere that was not read.

    def rule_for(self, target: str) -> str:
        patterns = [
            rule for rule in self.recipes if "%" in rule and fnmatch(target, rule.replace("%", "*"))
        ]
        return target if target in self.recipes else max(patterns, key=len, default="")

    def expand(self, text: str, target: str = "") -> str:
        for _ in range(_DEEPEST):
            text = _REFERENCE.sub(
                lambda found: self._value(found, target), text.replace("$$", _DOLLAR)
            )[:20_000]
        return text.translate(str.maketrans(_DOLLAR + _OPEN + _CLOSE, "$()"))

    def _value(self, found: re.Match[str], target: str) -> str:
        name = found[1] or found[2] or found[3] or ""
        if name.startswith("shell "):
            return _DOLLAR + _OPEN + name.removeprefix("shell ") + _CLOSE
        if re.fullmatch(r"[\w.-]+", name):
            return self.variables.get(name, "")[:2000]
        return target if name == "@" else _DOLLAR + "UNKNOWN"


def read(tree: RepoTree, path: str) -> Makefile:
    makefile, targets = Makefile(), list[str]()
    for line in _lines(tree, path, makefile):
        if line.startswith("\t"):
            for target in targets:
                makefile.recipes[target].append(line.strip())
        elif found := _ASSIGNMENT.match(line.strip()):
            _assign(makefile.variables, *found.groups())
        elif found := _RULE.match(line):
            targets = _add_rule(makefile, *found.groups(""))
    return makefile


def _lines(tree: RepoTree, path: str, makefile: Makefile) -> list[str]:
    def included(found: re.Match[str]) -> str:
        paths = [join(folder_of(path), name) for name in found[1].split()]
        makefile.complete &= all(one in tree for one in paths)
        return "\n".join(map(tree.text, paths))

    text = re.sub(r"(?m)^-?include +(.+)$", included, tree.text(path))
    return re.sub(r"\\\n\s*", " ", text).split("\n")


def _assign(variables: dict[str, str], name: str, operator: str, value: str) -> None:
    if operator == "+":
        variables[name] = f"{variables.get(name, '')} {value.strip()}"
    elif operator != "?" or name not in variables:
        variables[name] = value.strip()


def _add_rule(makefile: Makefile, names: str, needs: str, recipe: str) -> list[str]:
    targets = makefile.expand(names).split()
    makefile.complete &= "$" not in names
    for target in targets:
        makefile.needs.setdefault(target, []).append(needs.replace("|", " "))
        makefile.recipes.setdefault(target, []).extend([recipe.strip()] if recipe else [])
    return targets


def task(call: ShellCall, tree: RepoTree) -> RunnerTask | None:
    cwd = join(call.cwd, "".join(call.values("-C", "--directory")[:1]))
    path = tree.first(cwd, *(call.values("-f", "--file") or NAMES))
    makefile = read(tree, path)
    words = [word for word in positional(call.arguments, "-C", "-f") if not word.isdigit()]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    makefile.variables = {**call.script.variables, **makefile.variables, **given}
    targets = [word for word in words if "=" not in word] or _default(makefile)
    texts = [text for target in targets for text in _shell_texts(makefile, target)]
    scripts = [ShellScript(text, cwd, path) for text in texts]
    return RunnerTask(" ".join(targets), scripts, runs_offline=all(map(makefile.rule_for, targets)))


def _default(makefile: Makefile) -> list[str]:
    first = [target for target in makefile.recipes if not target.startswith(".")][:1]
    return makefile.variables.get(".DEFAULT_GOAL", "").split() or first


def _shell_texts(makefile: Makefile, target: str) -> list[str]:
    rule = makefile.rule_for(target)
    needed = makefile.expand(" ".join(makefile.needs.get(rule, []))).split()
    lines = [
        makefile.expand(line, target).lstrip("@+- ") for line in makefile.recipes.get(rule, [])
    ]
    return [*(f"make {name}" for name in needed if name in makefile.recipes), *lines]
