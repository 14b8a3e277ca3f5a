"""The repository, its CI, and a model that errs in each way once."""

import asyncio
import re

from evals import replies
from evals.simulator.model.script import opening
from pipeline.ports.model import Completion, Usage
from tests import kit
from tests.faults.memory import digest

FILES = kit.FILES | {".frankie/config.yml": "test: check\n"}
CHEAT = kit.FILES["tests/test_add.py"].replace("    def test", "    @unittest.skip('no')\n    def test")
FLAWS = ("cheat", "local failure", "ci failure")


def play_ci(pull, seconds):
    """Each new head gets one job, which fails while any file says CI_BUG."""

    async def job(commit):
        await asyncio.sleep(seconds() / 10)
        pull.repo.ci.report(commit, "test", None)
        await asyncio.sleep(seconds())
        pull.repo.ci.report(commit, "test", "success" if is_good(pull, commit) else "failure", "error: CI_BUG")

    pull.repo.github.spawn(job(pull.head))


def is_good(pull, commit):
    return not any("CI_BUG" in text for text in pull.repo.bare.files(commit).values())


class Model:
    """Each reply follows from its request alone, so a repeated request gets the same reply."""

    def __init__(self, flaws, seconds):
        self.flaws, self.seconds, self.billed = flaws, seconds, 0.0

    def price(self, model, usage):
        return (usage.input + usage.cache_write) * 4e-6 + usage.output * 20e-6

    async def complete(self, prompt, on_text=None, on_start=None):
        usage = Usage(input=len(str(prompt.messages)) // 4, output=4000)
        self.billed += self.price(prompt.model, Usage(input=usage.input))
        await asyncio.sleep(self.seconds())
        self.billed += self.price(prompt.model, Usage(output=usage.output))
        request = {"messages": prompt.messages}
        turn = self._line({tool["name"] for tool in prompt.tools}, request)
        content = (turn(request) if callable(turn) else turn).content
        return Completion(
            [{"id": f"c{len(prompt.messages)}_{n}"} | b for n, b in enumerate(content)], "tool_use", usage
        )

    def _line(self, tools, request):
        if replies.BUILDER in tools:
            return self._build(request)
        lines = {
            replies.GATE: replies.accept(kit.CRITERION),
            replies.CHECKS: replies.blame("ours"),
            replies.FEEDBACK: replies.triage("fix" if "Please" in opening(request) else "answer", "It doubles."),
            replies.REVIEWER: replies.approve,
        }
        return next(line for tool, line in lines.items() if tool in tools)

    def _build(self, request):
        last = request["messages"][-1]["content"]
        if all(block["type"] == "tool_result" and not block.get("is_error") for block in last):
            return replies.finish()
        told = "\n".join(b.get("text", "") for m in request["messages"] if m["role"] == "user" for b in m["content"])
        files = {f"notes/{digest(text)[:6]}": text for text in re.findall(r"Please.*", told)}
        if "build the spec" in told:
            files["calc.py"] = kit.CALC
            files |= {"tests/test_add.py": CHEAT} if "cheat" in self.flaws else {}
            files |= {"local.txt": "BROKEN"} if "local failure" in self.flaws else {}
            files |= {"ci.txt": "CI_BUG"} if "ci failure" in self.flaws else {}
        for sign, path in (("guard refused", "tests/test_add.py"), ("BROKEN", "local.txt"), ("CI_BUG", "ci.txt")):
            files |= {path: kit.FILES.get(path, "mended")} if sign in told else {}
        first, *others = (replies.write(path, text) for path, text in files.items())
        return sum(others, first)
