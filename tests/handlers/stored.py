"""Runs put straight into a store, for the tests that only read them."""

import time
import zlib
from contextlib import closing

import msgspec

from app.store.sqlite import SqliteStore
from pipeline.engine.journal import Answered, Replied, Started
from pipeline.examination.facts import Exam, ExamResult, FailedTest
from pipeline.facts import Candidate, Criterion, Evidence, Proof, Receipt, Spec, SpecReview
from pipeline.ports.model import Usage
from pipeline.ports.store import Address, AuditEntry, RunKey, Signal
from pipeline.run import Handoff, HandoffReason, Head, State
from pipeline.run.examination import Examination
from tests.runs import run_in

HOSTILE = (
    "[red]rich[/red] \x1b]0;title\x07 "
    '</pre></details></title>"><script>document.title="run"</script>'
    "<img src=/planted><a href=/planted>tag</a>"
    " [link](/planted) ![image](/planted) <details> **bold** " + "long" * 30
)


async def keep(store, name, run, at=None, due_at=None, audit=(), journals=None, blobs=None):
    """Store the run, adding to any journals that it has. Returns the path of its page."""
    repo, _, number = name.partition("#")
    key = RunKey(zlib.crc32(repo.encode()), int(number))
    at = at or time.time()
    await store.signal(Signal(Address(key, 1, repo), creates=True), at)
    claim = await store.claim(key, at, at + 30)
    await store.save(claim.lease, run, at, audit)
    for id, entries in (journals or {}).items():
        for index, entry in enumerate(entries, len(await store.journal(key, id))):
            await store.append(claim.lease, id, index, msgspec.json.encode(entry))
    for blob, content in (blobs or {}).items():
        await store.put(claim.lease, blob, content)
    await store.release(claim.lease, claim.signals, due_at)
    return f"/runs/{key.repo_id}/{key.number}"


async def keep_in(file, name, run, **more):
    with closing(SqliteStore(file)) as store:
        return await keep(store, name, run, **more)


def started(task="Build it."):
    return Started(1, "implement", "a-model", "high", 1000, "Be careful.", [], task)


def tool_call(id, command):
    return {"type": "tool_use", "id": id, "name": "exec_run", "input": {"command": command}}


def result_block(id, output, failed=False):
    return {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}


def exchange(command, output, failed=False):
    reply = Replied(2, [tool_call("call", command)], Usage(10, 5, 100), 0.25)
    return [reply, Answered(3, [result_block("call", output, failed)])]


async def keep_hostile_runs(store):
    """Put `HOSTILE` wherever a person, a log or a model can put text. Returns the pages' paths."""
    spec = Spec(f"## From the pull request\n\n# {HOSTILE}", "")
    gate = SpecReview((Criterion(HOSTILE),), (HOSTILE,))
    failed = ExamResult("tree", failed=(FailedTest(HOSTILE, HOSTILE),))
    examination = Examination(Exam(files="exam", failure=HOSTILE), failed)
    blobs = {
        "exam": msgspec.json.encode({HOSTILE: HOSTILE}),
        "patch": f"diff --git a/{HOSTILE} b/{HOSTILE}\n@@ -0,0 +1 @@\n+{HOSTILE}\n".encode(),
    }
    receipt = Receipt(
        "c0ffee",
        (Evidence(Criterion(HOSTILE), True, Proof.READING, HOSTILE),),
        ci=((HOSTILE, "passed"),),
    )
    runs = [
        run_in(
            State.NEEDS_HUMAN,
            frozen=spec,
            review=gate,
            handoff=Handoff(HandoffReason.BLOCKED, HOSTILE, "Fix it.", f"```\n{HOSTILE}"),
            candidate=Candidate("c0ffee", "tree", "patch", HOSTILE, 0),
            examination=examination,
        ),
        run_in(State.SPEC_INCOMPLETE, frozen=spec, review=gate),
        run_in(
            State.READY,
            frozen=spec,
            review=gate,
            notes=(HOSTILE,),
            head=Head("c0ffee", receipt=receipt),
        ),
    ]
    audit = [AuditEntry(1, HOSTILE, "command", HOSTILE, State.READY, "", "", 1, HOSTILE, 1)]
    journals = {"w": [started(HOSTILE), *exchange(HOSTILE, HOSTILE)]}
    return [
        await keep(store, f"acme/calc#{n}", run, audit=audit, journals=journals, blobs=blobs)
        for n, run in enumerate(runs, 1)
    ]
