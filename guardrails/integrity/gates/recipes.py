"""The named commands of task runners: package scripts, make, just, tox, nox, rake and shell scripts."""

import re
from collections.abc import Iterator

from guardrails.integrity import paths
from guardrails.integrity.gates.commands import IGNORED, Run, variable_limits
from guardrails.integrity.gates.formats import settings
from guardrails.integrity.gates.shell import runs_in
from guardrails.regexes import regex

Recipes = Iterator[tuple[str, list[Run]]]

_RULE = regex(r"(?m)^@?([\w./%-]+)(?: [^:=\n]*)?:(?!=)([^\n]*)((?:\n(?:[ \t]+[^\n]*|#[^\n]*|))*)")


def recipes_of(path: str, text: str) -> Recipes:
    """Each recipe under the name by which a command calls it, such as `make test`."""
    title = paths.name_of(path).lower()
    if title in ("makefile", "gnumakefile", "justfile") or title.endswith(".mk"):
        yield from _rules("just" if title == "justfile" else "make", text)
    elif title in ("package.json", "tox.ini", "pyproject.toml", "tox.toml", "taskfile.yml"):
        yield from _scripts(path, text)
    elif title == "noxfile.py":
        calls = re.findall(r"(?m)^[^#\n]*session\.run\(([^)]*)\)", text)
        for index, arguments in enumerate(calls):
            runs = runs_in(" ".join(re.findall(r"""["']([^"']*)["']""", arguments)))
            yield (
                f"nox {index}",
                [run.limited(*[IGNORED] * ("success_codes" in arguments)) for run in runs],
            )
    elif title == "rakefile":
        for task, needs in re.findall(r"(?m)^\s*task\W+(\w+)['\"]?(?::| =>) (.*)", text):
            yield (
                f"rake {task}",
                runs_in("rake " + " ".join(re.findall(r"\w\w+", needs.replace(" do", "")))),
            )
    elif title == ".pre-commit-config.yaml":
        yield "pre-commit hooks", runs_in("\n".join(re.findall(r"(?m)^[ -]*id: *(\w+)", text)))
    elif title.endswith(".sh") or ("." not in title and re.match(r"#!.*sh\b", text)):
        yield f"sh {path}", runs_in(text, stops_on_error=bool(re.match(r"#!.* -\w*e", text)))


def _rules(runner: str, text: str) -> Recipes:
    variables = {"MAKE": "make"} | dict(re.findall(r"(?m)^(?:export )?(\w+) *[:?+]?= *(.*)", text))
    for _ in range(2):
        text = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], found[0]), text)
    ignores_errors = re.search(
        r"(?m)^(\.IGNORE|SHELL\W.*\b(true|echo)\b|MAKEFLAGS.*(-i\b|ignore))", text
    )
    everywhere = [*variable_limits(variables), *[IGNORED] * bool(ignores_errors)]
    text = re.sub(r"\$\(foreach [^,]*,[^,]*,", "(", text).replace("$$", "$")
    for target, needs, body in _RULE.findall(text.replace("\\\n", " ")):
        runs = runs_in(f"{runner} {needs.partition('#')[0]}") if needs.strip() else []
        for line in map(str.strip, body.splitlines()):
            ignored = line.lstrip("@").startswith("-")
            runs += [
                run.limited(*[IGNORED] * ignored)
                for run in runs_in(line.lstrip("@-+"), stops_on_error=False)
            ]
        if not target.startswith("."):
            yield f"{runner} {target}", [run.limited(*everywhere) for run in runs]


def _scripts(path: str, text: str) -> Recipes:
    found = settings(path, text)
    for key, values in found.items():
        if key.startswith("scripts."):
            title = key.removeprefix("scripts.")
            script = " && ".join([*found.get(f"scripts.pre{title}", ()), values[0]])
            yield f"npm {title}", runs_in(script, stops_on_error=False)
        elif re.search(
            r"\.(commands|cmds?)$|\.(tasks|scripts)\.[\w-]+$", key
        ) and not key.startswith("project."):
            words_apart = key.endswith("commands") and path.endswith(".toml")
            lines = [" ".join(values)] if words_apart else "\n".join(values).splitlines()
            yield key, [run for line in lines for run in _tox_line(line.strip())]


def _tox_line(line: str) -> list[Run]:
    command = re.sub(r"\{posargs:?([^}]*)\}", r"\1", re.sub(r"^[\w,!-]+: ", "", line))
    return [
        run.limited(*[IGNORED] * command.startswith("-")) for run in runs_in(command.lstrip("- "))
    ]
