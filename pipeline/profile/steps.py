"""Write the chosen checks, their set-up and their services as shell commands."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace

from guardrails.ci.runners import pre_commit
from guardrails.ci.shell import unquote
from guardrails.ci.tree import join
from pipeline.profile import variables
from pipeline.profile.choose import Chosen
from pipeline.profile.declared import DeclaredNeeds
from pipeline.profile.ecosystems.node import SKIPS_DOWNLOAD
from pipeline.profile.model import RepoStep

_NO_MANIFEST = "the test files"
_PATH_UPWARDS = re.compile(r"""(?:\.\./)+[\w./-]*|(?<!\.)\.\.(?=["'\s])""")
_FILES_OF_LINTER = {"codespell": "", "typos": "", "yamllint": "'*.yml' '*.yaml'"}


def check_step(chosen: Chosen, scope: Chosen, needs: DeclaredNeeds) -> RepoStep:
    """`scope` is the check whose paths decide when this one runs: itself, or a test after it."""
    check = chosen.check
    command = _on_hooks_files(chosen)
    if not command:
        command = check.command
        if chosen.project and check.ecosystem:
            command = chosen.project.offline(check)
        assignments = [word for word in _assignments(chosen, needs) if not command.startswith(word)]
        command = " ".join([*assignments, command])
    source = check.reached.call.script.source or _NO_MANIFEST
    return RepoStep(command, check.cwd, source, _paths(scope))


def set_up(chosen: list[Chosen]) -> list[RepoStep]:
    steps = []
    for project in dict.fromkeys(one.project for one in chosen if one.project):
        found = [one.found for one in chosen if one.project == project]
        source = project.manifest or found[0].check.reached.call.script.source or _NO_MANIFEST
        steps += [RepoStep(command, project.folder, source) for command in project.set_up(found)]
    return steps


def services(needs: DeclaredNeeds) -> list[RepoStep]:
    steps = []
    for server in needs.servers:
        steps += [RepoStep(command, source=server.source) for command in server.commands]
    return steps


def unique(steps: Iterable[RepoStep]) -> tuple[RepoStep, ...]:
    """The first of each step that is stated twice, for the paths of both."""
    first: dict[tuple[str, str], RepoStep] = {}
    for step in steps:
        known = first.get((step.command, step.cwd), step)
        paths = (*known.paths, *step.paths) if known.paths and step.paths else ()
        first[step.command, step.cwd] = replace(known, paths=tuple(dict.fromkeys(paths)))
    return tuple(first.values())


def _assignments(chosen: Chosen, needs: DeclaredNeeds) -> list[str]:
    """The variables that this check has and the profile's `env` has not, as `NAME=value`."""
    call = chosen.check.reached.call
    stated = dict(chosen.found.step.environment) if chosen.found.step else {}
    for name, value in call.environment.items():
        if f"export {name}=" in call.script.text:
            stated[name] = value
    wanted = variables.usable(stated, needs.servers)
    for word in call.env:
        name, _, value = unquote(word).partition("=")
        if not re.search(r"[$`]", value) and stated.get(name) != value:
            wanted[name] = value
    words = [
        f"{name}={shlex.quote(value)}"
        for name, value in wanted.items()
        if needs.env.get(name) != value
    ]
    return [word for word in words if not SKIPS_DOWNLOAD.match(word)]


def _on_hooks_files(chosen: Chosen) -> str:
    """A pre-commit hook's command on just the files that its `files` and `exclude` leave it.

    Empty for any other check, and for a hook that has neither.
    """
    check = chosen.check
    if not chosen.project or check.ecosystem != "python" or not check.command.endswith(" ."):
        return ""
    included, excluded = pre_commit.file_patterns(chosen.project.tree, check.reached.call.script)
    if not included and not excluded:
        return ""
    command = check.command.removesuffix(" .")
    program = command.split()[0]
    if program == "ruff" and "--force-exclude" not in command:
        command += " --force-exclude"  # Else files that are named override its own `exclude`.
    globs = _FILES_OF_LINTER.get(program, "'*.py' '*.pyi'")
    stages = [f"git ls-files -z {globs}".strip()]
    stages += [f"grep -zP {_for_grep(pattern)}" for pattern in included]
    stages += [f"grep -zvP {_for_grep(pattern)}" for pattern in excluded]
    # Grep fails when it keeps no file, which is no complaint.
    return f"({' | '.join(stages)} || true) | xargs -0r {command}"


def _for_grep(pattern: str) -> str:
    """A Python pattern on one line, quoted for the shell."""
    if pattern.lstrip().startswith("(?x"):
        pattern = " ".join(re.sub(r"(?m)(?:^|\s)#.*", "", pattern).split())
    return f"-e {shlex.quote(pattern.strip())}"


def _paths(chosen: Chosen) -> tuple[str, ...]:
    """The paths whose change calls for a check. None means all.

    A project in a folder is checked when it changes, or a folder that its manifest or its
    workflow names. So are the tests of one package of a larger project. A member of a workspace
    is also checked when a member that it uses changes.
    """
    used = chosen.members_used
    if used:
        return tuple(f"{folder}/*" for folder in used)
    project = chosen.project
    if not project or project.folder == ".":
        return tuple(f"{folder}/*" for folder in sorted(chosen.check.packages))
    named = _PATH_UPWARDS.findall(project.tree.text(project.manifest))
    folders = [project.folder, *(join(project.folder, path) for path in named)]
    if "." in folders:
        return ()
    paths = [f"{folder}/*" for folder in folders if folder in project.tree.folders]
    for glob in chosen.found.job.paths if chosen.found.job else ():
        if not glob.startswith("!"):
            paths.append(re.sub(r"\*\*/?\*?", "*", glob))
    return tuple(dict.fromkeys(paths))
