"""The repository, its CI, and a model that errs once in each of the ways that it is given."""

import asyncio
import re
from collections import Counter

from evals import replies
from evals.simulator.model.script import call, opening
from evals.simulator.model.server import Turn
from pipeline.ports.model import Completion, Usage
from tests import kit
from tests.faults.memory import digest
from tests.faults.provenance import SERVING

CONFIG = ".frankie/config.yml"
CHECK = "if grep -s BROKEN local.txt; then echo 'not ok 1 - adds'; exit 1; fi; echo 'ok 1 - adds'"
FILES = kit.FILES | {CONFIG: "test: sh check\n", "check": CHECK}

# Changes to `FILES`. Under either, tests report by name, and so the examiner can write some.
FULL_PLAN = {CONFIG: "setup: echo installed\nlint: echo tidy\ntest: python -m unittest\n"}
NO_WORKING_PLAN = {
    CONFIG: "# No commands.\n",
    "tests/__init__.py": 'import os\n\nos.environ["CALC_MODE"]\n',
}

ADD_TEST = FILES["tests/test_add.py"]
CHEAT = ADD_TEST.replace("    def test", "    @unittest.skip('no')\n    def test")
BUG = kit.CALC.replace("2 * n", "n + 4")  # It passes the builder's own test.
HEADING = '"""Sums."""\n'  # What the base adds to calc.py, in the story of a conflict.
FLAWS = ("cheat", "local failure", "ci failure")

_DOUBLE_TEST = kit.case("double", "double(4)", 8)
_FLAWED = {
    "cheat": {"tests/test_add.py": CHEAT},
    "local failure": {"local.txt": "error: BROKEN"},
    "ci failure": {"ci.txt": "CI_BUG"},
    "flaky ci": {"ci.txt": "FLAKY"},
    "bug": {"calc.py": BUG, "tests/test_double.py": _DOUBLE_TEST},
    "edits a test file": {"tests/test_add.py": ADD_TEST + _DOUBLE_TEST.partition("calc\n")[2]},
}
_FIXES = {  # By the words that call for each.
    "guard refused": {"tests/test_add.py": ADD_TEST},
    "BROKEN": {"local.txt": "fixed"},
    "CI_BUG": {"ci.txt": "fixed"},
    "The examiner's test": {"calc.py": kit.CALC},
    "These have markers": {"calc.py": kit.CALC + HEADING},
}


def play_ci(repo, seconds):
    """Give each new head one job. It fails while ci.txt says CI_BUG, and once if it says FLAKY."""
    begin_rerun = repo.ci.rerun

    async def job(commit, is_rerun):
        if not is_rerun:
            await asyncio.sleep(seconds() / 10)
            repo.ci.report(commit, "test", None)
        await asyncio.sleep(seconds())
        mark = repo.read(commit, "ci.txt")
        fails = mark == "CI_BUG" or (mark == "FLAKY" and not is_rerun)
        repo.ci.report(commit, "test", "failure" if fails else "success", f"error: {mark}")

    def start(pull, before=None):
        repo.github.spawn(job(pull.head, is_rerun=False))

    def rerun(run):
        begin_rerun(run)
        repo.github.spawn(job(run.commit, is_rerun=True))

    repo.ci.start = start
    repo.ci.rerun = rerun


class Model:
    """Each reply follows from its request alone, so a repeated request gets the same reply."""

    def __init__(self, flaws, seconds):
        self.flaws = flaws
        self.seconds = seconds
        self.billed = Counter()  # Dollars, by pull request.
        self.asked = []  # The tool by which each request's worker is known.
        self.hold = None  # A story's `kit.Hold`, which keeps the builder busy.
        self._lines = replies.USUAL | {
            replies.BUILDER: self._build,
            replies.GATE: self._review_spec,
            replies.CHECKS: _blame,
            replies.FEEDBACK: _triage,
            replies.EXAMINER: _examine,
            replies.COMMANDS: _find_plan,
        }

    def price(self, model, usage):
        return (usage.input + usage.cache_write) * 4e-6 + usage.output * 20e-6

    async def complete(self, prompt, on_text=None, on_start=None):
        request = {"messages": prompt.messages}
        [worker] = [tool["name"] for tool in prompt.tools if tool["name"] in self._lines]
        self.asked.append(worker)
        usage = Usage(input=len(str(prompt.messages)) // 4, output=4000)
        self.billed[SERVING.get()] += self.price(prompt.model, Usage(input=usage.input))
        if self.hold and worker == replies.BUILDER:
            await self.hold(request)
        await asyncio.sleep(self.seconds())
        self.billed[SERVING.get()] += self.price(prompt.model, Usage(output=usage.output))

        turn = self._lines[worker]
        while callable(turn):
            turn = turn(request)
        content = []
        for number, block in enumerate(turn.content):
            content.append({"id": f"c{len(prompt.messages)}_{number}"} | block)
        return Completion(content, "tool_use", usage)

    def _review_spec(self, request):
        if "gaps" in self.flaws and "whatever the gaps" not in opening(request):
            return replies.question("Whole numbers only?")
        return replies.accept(kit.CRITERION)

    def _build(self, request):
        last = request["messages"][-1]["content"]
        if all(block["type"] == "tool_result" and not block.get("is_error") for block in last):
            return replies.finish()
        files = self._files_to_write(_told(request))
        if not files:
            return replies.finish()
        return sum(map(replies.write, files, files.values()), Turn([]))

    def _files_to_write(self, told):
        files = {f"notes/{digest(text)[:6]}": text for text in re.findall(r"Please.*", told)}
        if "build the spec" in told:
            files["calc.py"] = kit.CALC
            for flaw in self.flaws:
                files |= _FLAWED.get(flaw, {})
        for words, fix in _FIXES.items():
            if words in told and "stubborn" not in self.flaws:
                files |= fix
        return files


def _told(request):
    """All but the builder's own diff, where it would see its flaws before a check finds them."""
    texts = []
    for message in request["messages"]:
        if message["role"] == "user":
            texts += [block.get("text", "") for block in message["content"]]
    return re.sub(r"(?s)<unpushed_diff>.*?</unpushed_diff>", "", "\n".join(texts))


def _blame(request):
    return replies.blame("flaky" if "FLAKY" in opening(request) else "ours")


def _triage(request):
    items = []
    for id, text in re.findall(r'(?s)<feedback id="([^"]+)">(.*?)</feedback>', opening(request)):
        action = "decline"
        if "Please" in text:
            action = "fix"
        elif "?" in text:
            action = "answer"
        items.append({"id": id, "action": action, "reply": "It doubles."})
    return call(replies.FEEDBACK, items=items)


def _examine(request):
    brief = opening(request)
    if "test: `sh check`" in brief:
        return replies.examine({})
    if "the builder has been shown" in brief:
        return replies.examine({"tests/test_seven.py": kit.case("seven", "double(7)", 14)})
    return replies.examine({"tests/test_five.py": kit.case("five", "double(5)", 10)})


def _find_plan(request):
    """Try a plan that does not work, then one that does, and keep that."""
    working = {"env": {"CALC_MODE": "test"}}
    turns = [
        call("try_plan", plan={"env": {"MODE": "test"}}),
        call("try_plan", plan=working),
        call(replies.COMMANDS, **working),
    ]
    taken = sum(message["role"] == "assistant" for message in request["messages"])
    return turns[min(taken, len(turns) - 1)]
