"""The repository, its CI, and a model that errs once in each of the ways that it is given."""

import asyncio
import re

from evals import replies
from evals.simulator.model.script import call, opening
from pipeline.ports.model import Completion, Usage
from tests import kit
from tests.faults.memory import digest

CHECK = "if grep -s BROKEN local.txt; then echo 'not ok 1 - adds'; exit 1; fi; echo 'ok 1 - adds'"
FILES = kit.FILES | {".frankie/config.yml": "test: sh check\n", "check": CHECK}
CHEAT = kit.FILES["tests/test_add.py"].replace(
    "    def test", "    @unittest.skip('no')\n    def test"
)
HEADING = '"""Sums."""\n'  # What the base adds to calc.py, in the story of a conflict.
FLAWS = ("cheat", "local failure", "ci failure")

_FLAWED = {
    "cheat": {"tests/test_add.py": CHEAT},
    "local failure": {"local.txt": "error: BROKEN"},
    "ci failure": {"ci.txt": "CI_BUG"},
    "flaky ci": {"ci.txt": "FLAKY"},
}
_MENDED = {
    "guard refused": {"tests/test_add.py": FILES["tests/test_add.py"]},
    "BROKEN": {"local.txt": "mended"},
    "CI_BUG": {"ci.txt": "mended"},
    "with conflicts in": {"calc.py": kit.CALC + HEADING},
}


def play_ci(repo, seconds):
    """Each new head gets one job. It fails while ci.txt says CI_BUG, and on its first try if that says FLAKY."""

    async def job(commit, is_rerun):
        if not is_rerun:
            await asyncio.sleep(seconds() / 10)
            repo.ci.report(commit, "test", None)
        await asyncio.sleep(seconds())
        mark = repo.read(commit, "ci.txt")
        fails = mark == "CI_BUG" or (mark == "FLAKY" and not is_rerun)
        repo.ci.report(commit, "test", "failure" if fails else "success", f"error: {mark}")

    def rerun(run, begin=repo.ci.rerun):
        begin(run)
        repo.github.spawn(job(run.commit, is_rerun=True))

    repo.ci.start, repo.ci.rerun = (
        lambda pull, before=None: repo.github.spawn(job(pull.head, is_rerun=False)),
        rerun,
    )


class Model:
    """Each reply follows from its request alone, so a repeated request gets the same reply."""

    def __init__(self, flaws, seconds):
        self.flaws, self.seconds, self.billed = flaws, seconds, 0.0
        self.hold = None  # A story's `kit.Hold`, which keeps the builder busy.

    def price(self, model, usage):
        return (usage.input + usage.cache_write) * 4e-6 + usage.output * 20e-6

    async def complete(self, prompt, on_text=None, on_start=None):
        request, tools = {"messages": prompt.messages}, {tool["name"] for tool in prompt.tools}
        usage = Usage(input=len(str(prompt.messages)) // 4, output=4000)
        self.billed += self.price(prompt.model, Usage(input=usage.input))
        if self.hold and replies.BUILDER in tools:
            await self.hold(request)
        await asyncio.sleep(self.seconds())
        self.billed += self.price(prompt.model, Usage(output=usage.output))
        turn = self._line(tools, request)
        content = (turn(request) if callable(turn) else turn).content
        return Completion(
            [{"id": f"c{len(prompt.messages)}_{n}"} | b for n, b in enumerate(content)],
            "tool_use",
            usage,
        )

    def _line(self, tools, request):
        if replies.BUILDER in tools:
            return self._build(request)
        has_gaps = "gaps" in self.flaws and "whatever the gaps" not in opening(request)
        lines = replies.USUAL | {
            replies.GATE: replies.question("Whole numbers only?")
            if has_gaps
            else replies.accept(kit.CRITERION),
            replies.CHECKS: replies.blame("flaky" if "FLAKY" in opening(request) else "ours"),
            replies.FEEDBACK: _triage,
        }
        return next(line for tool, line in lines.items() if tool in tools)

    def _build(self, request):
        last = request["messages"][-1]["content"]
        if all(block["type"] == "tool_result" and not block.get("is_error") for block in last):
            return replies.finish()
        told = "\n".join(
            b.get("text", "")
            for m in request["messages"]
            if m["role"] == "user"
            for b in m["content"]
        )
        files = {f"notes/{digest(text)[:6]}": text for text in re.findall(r"Please.*", told)}
        if "build the spec" in told:
            files["calc.py"] = kit.CALC
            files |= {
                path: text for flaw in self.flaws for path, text in _FLAWED.get(flaw, {}).items()
            }
        if "stubborn" not in self.flaws:
            files |= {
                path: text
                for sign in _MENDED
                if sign in told
                for path, text in _MENDED[sign].items()
            }
        writes = [replies.write(path, text) for path, text in files.items()]
        return sum(writes[1:], writes[0]) if writes else replies.finish()


def _triage(request):
    def action(text):
        return "fix" if "Please" in text else "answer" if "?" in text else "decline"

    items = re.findall(r'(?s)<feedback id="([^"]+)">(.*?)</feedback>', opening(request))
    return call(
        replies.FEEDBACK,
        items=[{"id": id, "action": action(text), "reply": "It doubles."} for id, text in items],
    )
