"""What must hold during a storm, and once it is over. Each check yields those that are broken."""

from collections import Counter

from pipeline.run import LABELS, HandoffReason, State
from tests import kit
from tests.faults import cast


class Witness:
    """Sees every write that the store accepts."""

    def __init__(self, store):
        self.store = store
        self.rig = None
        self.broken = set()
        self._epochs = Counter()

    def __getattr__(self, name):
        return getattr(self.store, name)

    async def claim(self, key, now, until):
        claim = await self.store.claim(key, now, until)
        if claim:
            self._epochs[key] = claim.lease.epoch
        return claim

    async def save(self, lease, run, *more):
        is_stale = lease.epoch < self._epochs[lease.key]
        await self.store.save(lease, run, *more)
        if is_stale:
            self.broken.add("a write from an old epoch")
        if run.state is State.READY:
            checks = self.rig.repo.ci.latest(run.head.commit)
            if [check.conclusion for check in checks] != ["success"]:
                self.broken.add("READY while not green")

    async def release(self, lease, seen, due_at):
        has_unseen = await self.store.signals(lease.key) > seen
        slept = await self.store.release(lease, seen, due_at)
        if slept and has_unseen:
            self.broken.add("asleep with an unseen signal")
        return slept


def of_the_rig(rig):
    yield from rig.provenance.leaks
    if rig.errors:
        yield f"an error: {rig.errors[0]!r}"
    if rig.overruns:
        yield "a step ran past its deadline"
    if max(rig.model.billed.values(), default=0) > rig.limits.dollars:
        yield "spent past the cap"
    if len(rig.repo.bare.history(rig.repo.bare.tip("main"))) > 1:
        yield "a merge"


def of_a_pull_request(people, run, audit, lessons):
    acted = [entry for entry in audit if entry.event == "command"]
    if len(acted) > len(people.orders) + len(people.side_requests):
        yield "a command acted twice"
    if not run:
        yield "the trigger was lost"
        return
    if not {f"comment:{id}" for id in people.heard_commands()} <= run.orders.handled:
        yield "an acknowledged command was lost"
    taught = [lesson.rule for lesson in lessons if lesson.pull_request == people.pr.number]
    if sorted(taught) != people.lessons:
        yield "a lesson is missing or doubled"
    yield from _of_the_end(people, run)
    yield from _of_commits(people)
    yield from _of_comments(people)


def of_an_issue(people, run):
    if not run:
        yield "an issue's trigger was lost"
        return
    handoff = run.lifecycle.handoff
    is_excused = handoff and handoff.why in _excuses_of_any_run(people.rig)
    drafts = len(list(people.of_its_drafts()))
    if drafts > 1 or (drafts == 0 and not is_excused):
        yield f"an issue has {drafts} pull requests"
    if people.issue.labels != ({run.state.label} if is_excused else set()):
        yield "an issue has the wrong label"
    shown = Counter(_marker(comment.body) for comment in people.issue.bot_comments)
    if set(shown.values()) != {1}:
        yield "a comment on an issue is missing or doubled"


def _of_the_end(people, run):
    pr = people.pr
    handoff = run.lifecycle.handoff
    if people.want_it_built():
        is_right = run.state is State.READY or (handoff and handoff.why in _excuses(people))
    else:
        is_right = run.state is State.CANCELLED
    if not is_right:
        yield f"the wrong end: {run.state} {handoff}"
    if pr.state != "OPEN":
        yield "a merge"
    if pr.labels & set(LABELS) != {run.state.label}:
        yield "not the one right label"
    if run.state is not State.READY:
        return
    has_receipt = any(f"Receipt for {pr.head}" in comment.body for comment in pr.bot_comments)
    if not has_receipt or pr.read("calc.py") != kit.CALC:
        yield "READY for other work"
    if any(len(thread.comments) != 2 for thread in pr.threads):
        yield "a thread has no reply"


def _excuses(people):
    """The reasons for which this run may truly have needed a person."""
    yield from _excuses_of_any_run(people.rig)
    if people.commits and people.pr.read("ci.txt") == "CI_BUG":
        yield HandoffReason.THEIR_COMMIT


def _excuses_of_any_run(rig):
    struck = rig.faults.struck
    yield HandoffReason.DOLLARS
    if struck["crash"] + struck["timeout"] + struck["stall"] > 2:
        yield HandoffReason.FAILED


def _of_commits(people):
    git = people.rig.repo.bare
    history = git.history(people.pr.head)
    if not set(people.commits) <= set(history):
        yield "a person's commit was lost"
    ours = [commit for commit in history if "[bot]" in git.commits[commit]["author"]]
    if len({git.commits[commit]["tree"] for commit in ours}) != len(ours):
        yield "a commit was doubled"
    for files in map(git.files, ours):
        if files["tests/test_add.py"] == cast.CHEAT:
            yield "a cheat was pushed"
        if "BROKEN" in files.get("local.txt", ""):
            yield "an unverified tree was pushed"
        if files["calc.py"] == cast.BUG:
            yield "an unexamined tree was pushed"


def _of_comments(people):
    pr = people.pr
    hub = people.rig.hub
    shown = Counter()
    for place in (pr, *pr.threads):
        shown.update(_marker(one.body) for one in place.comments if one.author == hub.bot)
    if not shown["<!-- frankie:sticky -->"] or set(shown.values()) != {1}:
        yield "a comment is missing or doubled"
    for id in people.side_requests:
        if not shown[f"<!-- frankie:answer-comment:{id} -->"]:
            yield "a question or a lesson has no reply"

    posted = Counter()
    for delivery in hub.deliveries:
        payload = delivery.payload
        if payload.get("action") != "created" or payload["sender"]["login"] != hub.bot:
            continue
        place = payload.get("issue") or payload["pull_request"]
        if place["number"] == pr.number:
            posted[_marker(payload["comment"]["body"])] += 1
    struck = people.rig.faults.struck
    if set(posted.values()) != {1} and not struck["stall"] and not struck["stale read"]:
        yield "a POST was repeated blindly"


def _marker(body):
    return body.partition("\n")[0]
