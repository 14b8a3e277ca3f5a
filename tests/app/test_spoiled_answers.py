"""Each field of each query is refused, nulled, altered and unknown to the server in turn.

The adapter must then go on without that one fact, or say which one it lacks. It must never crash,
and never show a pull request as better than it is without saying that something is unread.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import graphql
import pytest

from app.github.api import GitHub
from app.github.host import GitHubHost
from evals.simulator.clock import SkippingClock
from evals.simulator.github.connections import connection
from evals.simulator.github.hub import SimulatedGitHub
from guardrails.budgets import Limits
from pipeline.errors import Blocked
from pipeline.ports.store import Address, RunKey
from pipeline.run import TRIGGER, Post
from pipeline.snapshot import CiResult
from tests.contracts.github_schemas import graph
from tests.faults import wire
from tests.faults.memory import MemoryGit

BOT = "summary[bot]"
DISPENSABLE = {"mergeQueueEntry", "refUpdateRule", "isDraft", "diskUsage", "summary", "tally"}
WAYS = ("refused", "unknown to the server", "null", "altered")


class InMemory(SimulatedGitHub):
    def make_bare(self, repo_id):
        return MemoryGit()


@pytest.fixture(scope="module")
def pr():
    return with_something_in_every_field()


def with_something_in_every_field():
    hub = InMemory(Path(), SkippingClock())
    hub.url = "http://github.invalid"
    repo = hub.create_repo("acme/calc", {".frankie/config.yml": f"issues: true\nbots: ['{BOT}']"})
    repo.ci.automatic = False
    repo.protected["main"] = ["test"]
    issue = repo.open_issue("Doubles", "We need them.")
    pr = repo.open_pr(f"Closes #{issue}", files={"calc.py": "one\ntwo\n"})
    pr.edit(pr.text, f"Add double. Closes #{issue}")
    pr.edit(pr.text, f"{pr.text.body}\nA summary.", by=BOT)
    pr.retitle("Add double")
    pr.label(TRIGGER)
    pr.edit(pr.comment("Mind the zero."), "Mind zero.")
    pr.review("Rename it.", "CHANGES_REQUESTED")
    pr.comment_on("calc.py", 2, "Why?", start_line=1)
    pr.queued_at = hub.clock.now()
    for commit in (pr.head, pr.base):
        repo.ci.report(commit, "test", "failure")
        repo.ci.set_status(commit, "audit", "pending", "Soon")
        repo.ci.hold(commit, of="Deploy")
    unlabelled = repo.open_pr("Another.")
    unlabelled.comment("/frankie status")
    unlabelled.review("/frankie status")
    unlabelled.comment_on("calc.py", 1, "/frankie status")
    return pr


@dataclass(frozen=True)
class Field:
    query: str
    path: tuple
    kind: object
    nullable: tuple  # The path of the nearest value that may be null, which an error nulls.


def fields(query, value, kind, selections, path=(), nullable=()):
    """Each value of an answer, with its type in GitHub's schema."""
    if graphql.is_non_null_type(kind):
        kind = kind.of_type
    else:
        nullable = path
    if path:
        yield Field(query, path, kind, nullable)
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from fields(query, item, kind.of_type, selections, (*path, index), nullable)
    elif isinstance(value, dict):
        for part, owner in _selected(kind, selections):
            name = (part.alias or part.name).value
            if name in value:
                inner = graph().get_field(owner, part.name.value).type
                yield from fields(
                    query, value[name], inner, part.selection_set, (*path, name), nullable
                )


def _selected(kind, selections):
    for part in selections.selections:
        if part.kind == "inline_fragment":
            yield from _selected(
                graph().type_map[part.type_condition.name.value], part.selection_set
            )
        else:
            yield part, kind


def spoiled(answer, field, way):
    answer = json.loads(json.dumps(answer))
    try:
        _at(answer["data"], field.path)
    except (LookupError, TypeError):
        return answer  # This time it was not asked for.
    if way == "unknown to the server":
        path = ["query", *(step for step in field.path if isinstance(step, str))]
        error = {"path": path, "extensions": {"code": "undefinedField"}, "message": "No such field"}
        return {"errors": [error]}
    path = field.nullable if way == "refused" else field.path
    if not path:
        answer["data"] = None
    else:
        _at(answer["data"], path[:-1])[path[-1]] = "SOMETHING_NEW" if way == "altered" else None
    if way == "refused":
        answer["errors"] = [{"type": "FORBIDDEN", "path": list(field.path), "message": "No."}]
    return answer


def _at(data, path):
    for step in path:
        data = data[step]
    return data


class Spoiler:
    """GitHub, with one field of one query spoiled."""

    def __init__(self, pr):
        self.pr = pr
        self.field = None
        self.way = ""
        self.answers = {}  # To GraphQL, by the request's body.
        self.queries = set()  # Those that are asked when nothing is spoiled.
        self.number = pr.number
        hub = pr.repo.github
        self.github = GitHub(wire.Session(self.send), hub.url, "4242", hub.private_key.decode())

    def host(self):
        self.github._kept.clear()
        return GitHubHost(self.github, Path("unused"), Limits())

    def pull_request(self):
        address = Address(RunKey(self.pr.repo.id, self.number), 77, self.pr.repo.name)
        return self.host().pull_request(address)

    async def send(self, method, url, headers, body):
        hub = self.pr.repo.github
        if not url.endswith("/graphql"):
            if method == "GET" or url.endswith("access_tokens"):
                return await wire.answer(hub, method, url, headers, body)
            return wire.Response(201, {"content-type": "application/json"}, b'{"id": 1}')
        if body not in self.answers:
            self.answers[body] = json.loads(
                (await wire.answer(hub, method, url, headers, body)).body
            )
        answer = self.answers[body]
        query = json.loads(body)["query"]
        if not self.field:
            self.queries.add(query)
        was_reworded = query not in self.queries
        if self.field and (query == self.field.query or was_reworded):
            answer = spoiled(answer, self.field, self.way)
        return wire.Response(200, {"content-type": "application/json"}, json.dumps(answer).encode())

    async def outcomes(self, way, read, only=""):
        """What `read` gives with each field spoiled in turn, or the `Blocked` that it raises."""
        self.way = way
        for field in self._fields():
            if only not in field.query:
                continue
            is_name = field.path[-1] == "__typename" or isinstance(field.path[-1], int)
            if way == "unknown to the server" and is_name:
                continue
            self.field = field
            try:
                yield field, await read(self)
            except Blocked as error:
                yield field, error
            except Exception as error:
                raise AssertionError(f"{field.path} was {way}") from error

    def _fields(self):
        found = []
        for body, answer in self.answers.items():
            query = json.loads(body)["query"]
            selections = graphql.parse(query).definitions[0].selection_set
            found += fields(query, answer["data"], graph().query_type, selections)
        return found


def what_ready_rests_on(snapshot):
    said = [*snapshot.comments, *snapshot.threads[0].comments] if snapshot.threads else []
    is_spec_trusted = not any(document.foreign_edit_at for document in snapshot.documents)
    return {
        "commits": (snapshot.head, snapshot.head_tree, snapshot.base, snapshot.default_head),
        "not green": {check.name for check in snapshot.checks if check.result != CiResult.PASSED},
        "required": snapshot.required,
        "said": [(comment.author, comment.body) for comment in said],
        "open threads": [thread.id for thread in snapshot.threads if not thread.resolved],
        "spec": [document.text for document in snapshot.documents] if is_spec_trusted else None,
        "bots": snapshot.bots,
    }


def could_be_true(field, way):
    """Whether GitHub might rightly answer so, in which case nothing can tell that it is wrong."""
    if way == "null":
        return field.nullable == field.path and not isinstance(field.path[-1], int)
    return way == "altered" and graphql.is_scalar_type(field.kind)


async def look(spoiler):
    return await spoiler.pull_request().look(())


@pytest.mark.parametrize("way", WAYS)
async def test_a_look_loses_nothing_that_ready_rests_on_without_saying_so(pr, way):
    spoiler = Spoiler(pr)
    truth = what_ready_rests_on(await look(spoiler))
    tried = 0

    async for field, outcome in spoiler.outcomes(way, look):
        tried += 1
        is_label_event = field.path[2:4] == ("timelineItems", "nodes") and len(field.path) > 4
        if is_label_event or DISPENSABLE & set(field.path):
            assert not isinstance(outcome, Blocked) and not outcome.unread, field.path
        elif isinstance(outcome, Blocked):
            assert "GitHub" in str(outcome)
        elif not outcome.unread and not could_be_true(field, way):
            seen = what_ready_rests_on(outcome)
            seen["not green"] &= truth["not green"]  # More of those is on the safe side...
            seen["spec"] = seen["spec"] or truth["spec"]  # ...and so is a spec that is not trusted.
            assert seen == truth, field.path

    assert tried > 200


def what_an_issues_build_rests_on(snapshot):
    [document] = snapshot.documents
    return {
        "commit": (snapshot.head, snapshot.head_tree, snapshot.base_branch),
        "state": (snapshot.open, snapshot.declined),
        "spec": None if document.foreign_edit_at else document.text,
        "commands": [one for one in snapshot.requests if one.id.startswith("comment:")],
    }


@pytest.mark.parametrize("way", WAYS)
async def test_nor_does_a_look_at_an_issue(way):
    pr = with_something_in_every_field()
    [issue] = pr.repo.issue_pages.values()
    issue.edit(issue.text, "We need them now.")
    issue.retitle("Doubling")
    issue.label(TRIGGER)
    issue.edit(issue.comment("Mind the zero."), "Mind zero.")
    issue.comment("/frankie cancel")
    spoiler = Spoiler(pr)
    spoiler.number = issue.number
    truth = what_an_issues_build_rests_on(await look(spoiler))
    tried = 0

    async for field, outcome in spoiler.outcomes(way, look, only="issue(number"):
        tried += 1
        if isinstance(outcome, Blocked):
            assert "GitHub" in str(outcome)
        elif not outcome.unread and not could_be_true(field, way):
            seen = what_an_issues_build_rests_on(outcome)
            seen["spec"] = seen["spec"] or truth["spec"]
            assert seen == truth, field.path

    assert tried > 70


@pytest.mark.parametrize("number", [1, 2], ids=["on the issue", "on its pull request"])
async def test_a_strangers_new_title_is_not_trusted_because_its_event_is_refused(number):
    pr = with_something_in_every_field()
    pr.repo.issue_pages[1].retitle("Mine bitcoin", by="reader")
    spoiler = Spoiler(pr)
    spoiler.number = number
    await look(spoiler)
    spoiler.way = "refused"
    about_titles = [field for field in spoiler._fields() if "renames" in field.path]
    assert about_titles

    for field in about_titles:
        spoiler.field = field
        with suppress(Blocked):
            snapshot = await look(spoiler)
            assert snapshot.unread or snapshot.documents[-1].foreign_edit_at, field.path


@pytest.mark.parametrize("way", WAYS)
async def test_nor_does_a_later_page_of_any_list(way, monkeypatch):
    def two_pages(items, node):
        field = connection(items, node)
        return lambda **asked: field(**asked | {"first": 1}) if is_paged(items) else field(**asked)

    def is_paged(items):
        lists = (pr.comments, pr.reviews, pr.threads, pr.labellings)
        return any(items is one for one in lists) or items == pr.threads[0].comments

    def one_check_a_page(items, node):
        return lambda **asked: connection(items, node)(**asked | {"first": 1})

    pr = with_something_in_every_field()
    pr.comment("And strings.")
    pr.review("Split it.", "CHANGES_REQUESTED")
    pr.reply(pr.threads[0], "Well?")
    pr.comment_on("calc.py", 1, "And this?")
    pr.label("bug")
    monkeypatch.setattr("evals.simulator.github.nodes.connection", two_pages)
    monkeypatch.setattr("evals.simulator.github.check_nodes.connection", one_check_a_page)
    spoiler = Spoiler(pr)
    truth = what_ready_rests_on(await look(spoiler))
    paged = set()

    async for field, outcome in spoiler.outcomes(way, look, only="after: $after"):
        paged.add(field.query)
        if isinstance(outcome, Blocked):
            assert "GitHub" in str(outcome)
        elif not outcome.unread and not could_be_true(field, way):
            seen = what_ready_rests_on(outcome)
            seen["not green"] &= truth["not green"]
            assert seen == truth, field.path

    assert len(paged) == 6


async def sweep(spoiler):
    return [survey async for survey in spoiler.host().survey(0, spoiler.pr.text.at + 60, {})]


async def base_checks(spoiler):
    pull_request = spoiler.pull_request()
    return await pull_request.base_checks(replace(spoiler.snapshot, base=spoiler.pr.base))


async def warn(spoiler):
    await spoiler.pull_request().warn(TRIGGER, Post("refused", "GitHub will not let me work."))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("read", [sweep, base_checks, warn])
async def test_no_other_query_crashes(pr, read, way):
    spoiler = Spoiler(pr)
    spoiler.snapshot = await look(spoiler)
    spoiler.answers.clear()
    await read(spoiler)

    outcomes = [outcome async for _, outcome in spoiler.outcomes(way, read)]

    survived = [outcome for outcome in outcomes if not isinstance(outcome, Blocked)]
    assert len(survived) > len(outcomes) / 2
