"""The steps with which a repository gets ready for its tests, such as migrations and builds.

They become `build` checks and not set-up, as they must run again for each change.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from guardrails.ci.reach import Reached
from guardrails.ci.shell import ShellCall
from guardrails.ci.tools import is_costly
from guardrails.ci.tree import RepoTree
from pipeline.profile import hazards
from pipeline.profile.checks import CheckCommand, as_written, can_run_whole, checks_in, says_nothing
from pipeline.profile.unknown_tools import own_script

_PROGRAMS = {
    "python": r"alembic|flask|django(?:-admin)?|pybabel|aerich|maturin",
    "node": r"prisma|knex|sequelize(?:-cli)?|drizzle-kit|typeorm|svelte-kit|nuxi|graphql-codegen",
    "ruby": r"rails",
    "": r"cp|mv|mkdir|touch|ln|cc|gcc|msgfmt|protoc|createdb|createuser|psql|mysql",
}
# A task or a script that judges, reports or serves prepares nothing.
_ANOTHER_PURPOSE = re.compile(
    r"(?i)(?<![a-z])(?:check|verify|validate|audit|cov\w*|report|clean|version|help|info|download"
    r"|install|format|fmt|serve|(?:run)?server|preview)(?![a-z])|(?:^| )(?:dev|start|run)$"
)


def steps_before(target: Reached, among: Sequence[Reached], tree: RepoTree) -> list[CheckCommand]:
    """The preparing steps among the calls that come before the target, at any depth."""
    return preparing_steps(list(_calls_before(target, among)), tree)


def preparing_steps(calls: Sequence[Reached], tree: RepoTree) -> list[CheckCommand]:
    steps = []
    for reached in calls:
        steps += _steps_in(reached, tree)
    return steps


def _calls_before(target: Reached, among: Sequence[Reached]) -> Iterator[Reached]:
    for reached in among:
        if reached is target:
            return
        if any(inner is target for inner in reached.walk()):
            yield from _calls_before(target, reached.inside)
            return
        yield reached


def _steps_in(reached: Reached, tree: RepoTree) -> list[CheckCommand]:
    call = reached.call
    if call.conditions or call.cwd not in tree.folders or _runs_in_background(call):
        return []
    checks = checks_in(reached, tree)
    if checks:  # Python's build makes an archive, which no test imports.
        return [one for one in checks if one.kind == "build" and one.ecosystem != "python"]
    task = reached.task
    if not task:
        return _single_step(reached, tree)
    name = task.name
    if is_costly(name) or hazards.sounds_harmful(name) or _ANOTHER_PURPOSE.search(name):
        return []
    if name and can_run_whole(_without_launcher(reached), tree) and not says_nothing(reached):
        return [CheckCommand("build", task.ecosystem, reached, as_written(call))]
    return preparing_steps(reached.inside, tree)


def _single_step(reached: Reached, tree: RepoTree) -> list[CheckCommand]:
    call = reached.call
    if call.output or _ANOTHER_PURPOSE.search(call.line) or re.search(r"<|\.git/", call.line):
        return []
    if not can_run_whole(_without_launcher(reached), tree):
        return []
    ecosystem, script = own_script(call, tree)
    if script:
        return [CheckCommand("build", ecosystem, reached, as_written(call))]
    for ecosystem, programs in _PROGRAMS.items():
        if re.fullmatch(programs, call.program):
            return [CheckCommand("build", ecosystem, reached, as_written(call))]
    return []


def _without_launcher(reached: Reached) -> Reached:
    """The call as it will be run. A database's client needs no `sudo` here, but others may."""
    call = reached.call
    if "sudo" in call.launcher and call.program not in ("createdb", "createuser", "psql", "mysql"):
        return reached
    return replace(reached, call=replace(call, launcher=()))


def _runs_in_background(call: ShellCall) -> bool:
    last_word = re.escape(call.quoted[-1])
    return bool(re.search(rf"(?m){last_word}[^&|;\n]*(?:2>&1 *)?&\s*$", call.script.text))
