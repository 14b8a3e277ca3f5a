"""What a repository declares that its checks need: runtimes, libraries, servers and variables.

The jobs that run the chosen checks say it first. Copilot's set-up steps and a dev container are
written for the same purpose, and say what those leave open.
"""

import json
import re
from collections.abc import Iterable
from functools import cached_property

from guardrails.ci.reach import Reached, reach
from guardrails.ci.shell import ShellCall
from guardrails.ci.tree import Fields, RepoTree, folder_of, join, string, string_table, strings
from guardrails.ci.workflows import CiJob, jobs_as_written, pull_request_legs
from pipeline.profile import libraries, runtimes, services, variables
from pipeline.profile.choose import Chosen
from pipeline.profile.services import DatabaseServer
from pipeline.profile.unknown_tools import guess_tool

_COPILOT = ("copilot-setup-steps.yml", "copilot-setup-steps.yaml")
_DEV_CONTAINER = (".devcontainer/devcontainer.json", ".devcontainer.json")
_OTHER_LANGUAGE = re.compile(r"python|node|perl|ruby|Rscript")
_STRING_OR_EXTRA = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/|,(?=\s*[}\]])')


def copilot_jobs(tree: RepoTree) -> list[CiJob]:
    path = tree.first(".github/workflows", *_COPILOT)
    return jobs_as_written(tree, path, "workflow_dispatch") if path else []


def reached_by(job: CiJob, tree: RepoTree) -> list[Reached]:
    """The calls of all the job's steps, in order."""
    reached: list[Reached] = []
    for step in job.steps:
        is_shell = not _OTHER_LANGUAGE.match(string(step.definition, "shell"))
        if is_shell and step.script in job.scripts:
            reached += reach(step.script, tree, guess_tool)
    return reached


class DeclaredNeeds:
    def __init__(self, tree: RepoTree, chosen: list[Chosen]) -> None:
        self._tree = tree
        self._chosen = sorted(chosen, key=lambda one: one.check.kind != "test")
        tests = [one for one in chosen if one.check.kind == "test"]
        self._has_tests = bool(tests)
        self._tests_are_in_ci = bool(_jobs_of(tests))
        self._test_jobs = _jobs_of(tests) or copilot_jobs(tree)

    @cached_property
    def servers(self) -> list[DatabaseServer]:
        found = []
        for job in self._test_jobs:
            servers = services.servers_of(job, self._calls(job), self._tree)
            # A job's services start for every leg, also the one that uses none of them.
            if "sqlite" in str(job.context.get("matrix")).lower():
                servers = [one for one in servers if one.kind not in ("postgres", "mysql")]
            found += servers
        if not found and self._has_tests and not self._tests_are_in_ci:
            found += services.in_compose_files(self._compose_files(), (), self._tree)
        by_port = {server.port: server for server in reversed(found)}
        return list(reversed(by_port.values()))

    def _compose_files(self) -> list[str]:
        """Those with which a contributor would work: the dev container's, or else the root's."""
        folder = folder_of(self._tree.first(".", *_DEV_CONTAINER))
        files = [join(folder, name) for name in strings(self._dev, "dockerComposeFile")]
        return files or services.default_compose_files(".", self._tree)

    @cached_property
    def env(self) -> dict[str, str]:
        stated = {} if self._tests_are_in_ci else string_table(self._dev, "containerEnv")
        for job in reversed(self._test_jobs):
            stated |= variables.of_job(job)
        stated.pop("NODE_ENV", None)  # It would change what set-up installs.
        for_clients: dict[str, str] = {}
        for server in reversed(self.servers):
            for_clients |= server.client_variables
        return for_clients | variables.usable(stated, self.servers)

    @property
    def packages(self) -> list[str]:
        specs = self._runtimes()
        for server in self.servers:
            specs += server.packages
        for job in self._test_jobs:
            specs += libraries.for_system_installs(self._calls(job))
        return list(dict.fromkeys(specs))

    def _runtimes(self) -> list[str]:
        """One version of each language serves all projects: that of the first with tests."""
        specs = []
        seen = set()
        for project in dict.fromkeys(one.project for one in self._chosen if one.project):
            own = [one for one in self._chosen if one.project == project]
            specs += project.native_packages([one.found for one in own])
            runtime = project.runtime
            if runtime in seen:
                continue
            seen.add(runtime)
            jobs = [self._legs(job) for job in _jobs_of(own)]
            jobs.append(copilot_jobs(self._tree))
            stated = runtimes.stated_range(runtime, self._tree, project.folder, jobs, self._dev)
            specs += project.runtime_specs(stated)
        return specs

    def _legs(self, job: CiJob) -> list[CiJob]:
        return [leg for leg in self._all_legs if leg.definition is job.definition]

    @cached_property
    def _all_legs(self) -> list[CiJob]:
        return list(pull_request_legs(self._tree))

    def _calls(self, job: CiJob) -> list[ShellCall]:
        calls = []
        for reached in reached_by(job, self._tree):
            calls += [one.call for one in reached.walk()]
        return calls

    @cached_property
    def _dev(self) -> Fields:
        return self._tree.parsed(self._tree.first(".", *_DEV_CONTAINER), _json_with_comments)


def _jobs_of(chosen: Iterable[Chosen]) -> list[CiJob]:
    jobs = []
    for one in chosen:
        if one.found.job and one.found.job not in jobs:
            jobs.append(one.found.job)
    return jobs


def _json_with_comments(text: str) -> object:
    # Twice, as a comment may stand between a trailing comma and its bracket.
    return json.loads(_STRING_OR_EXTRA.sub(r"\1", _STRING_OR_EXTRA.sub(r"\1", text)))
