"""The loop: drain the inbox, call the model, run the tools, save, repeat."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from guardrails.secrets import redact
from pipeline.engine.choices import Allowances, Models
from pipeline.engine.journal import Answered, Journal, Process, Replied, Started, Status, Stop, Stopped, Told, Verdict
from pipeline.engine.meter import Meter
from pipeline.engine.nets import safety_net
from pipeline.engine.recipes import Library, render
from pipeline.engine.tools import Tool, ToolError
from pipeline.engine.workspace import DEFAULT_TOOLS, TOOLS
from pipeline.errors import OutOfTime, UserError
from pipeline.ports.clock import Deadline
from pipeline.ports.model import Block, Prompt, PromptTooLong
from pipeline.ports.sandbox import Sandbox
from pipeline.ports.store import Lease, Store

RESULT_LIMIT = 32_000
LONG_PAUSE_SECONDS = 900
BAD_REPLIES = 3


@dataclass(frozen=True)
class Engine:
    store: Store
    lease: Lease
    meter: Meter
    deadline: Deadline
    library: Library
    models: Models
    allowances: Allowances


@dataclass(frozen=True)
class Job:
    id: str  # The same id resumes the same process.
    recipe: str
    task: str
    open_sandbox: Callable[[bytes], Sandbox]
    patch: bytes = b""
    tools: Sequence[Tool] = ()  # The caller's own, such as its verdicts.
    inbox: Mapping[str, str] = field(default_factory=dict)


async def work(engine: Engine, job: Job) -> Process:
    """Start or resume the job's process, and run it until it stops."""
    agent = Agent(engine, job, await Journal.open(engine.store, engine.lease, job.id))
    try:
        await agent.run()
    finally:
        await agent.sandbox.aclose()
    return agent.process


class Agent:
    def __init__(self, engine: Engine, job: Job, journal: Journal) -> None:
        self.engine, self.job, self.journal, self.process = engine, job, journal, journal.process
        self.now = engine.deadline.clock.now
        self.recipe = engine.library.recipe(job.recipe)
        names = [name for name in (*DEFAULT_TOOLS, *self.recipe.tools_add) if name not in self.recipe.tools_remove]
        if unknown := set(names) - TOOLS.keys():
            raise UserError(f"Recipe {job.recipe}: tools_add: no tool {min(unknown)}. Known: {', '.join(TOOLS)}.")
        self.tools = {tool.name: tool for tool in (*(TOOLS[name] for name in names), *job.tools)}
        self.sandbox = job.open_sandbox(self.process.patch if self.process.length else job.patch)

    async def run(self) -> Stop:
        if stopped := await self._resume():
            return stopped.stop
        while True:
            if calls := self.process.open_calls:
                await self._run_batch(calls)
            if self.process.verdict:
                return await self._stop(Stop.TERMINATE, Status.CLOSED)
            if net := safety_net(self.process, self.now()):
                return await self._stop(net[0], Status.BLOCKED, net[1])
            if unheard := self._unheard():
                await self.journal.write(Told(self.now(), unheard))
            if trouble := await self._ask_model():
                return await self._stop(Stop.COLLAPSE, Status.BLOCKED, trouble)
            if not self.process.open_calls:
                return await self._stop(Stop.NATURAL, Status.IDLE, _text(self.process.messages[-1]["content"]))

    async def _resume(self) -> Stopped | None:
        """Answer with the earlier stop, if that still stands."""
        process = self.process
        stopped = process.stopped if process.length else None
        if stopped and (stopped.status is not Status.IDLE or not self._unheard()):
            return stopped
        if not process.length or (self.now() - process.last.at > LONG_PAUSE_SECONDS and not process.verdict):
            await self._start()
        elif isinstance(process.last, Replied) and process.open_calls:
            results = [_result(call, render("prompts/interrupted.md"), True) for call in process.open_calls]
            await self.journal.write(Answered(self.now(), results))
        return None

    async def _start(self) -> None:
        recipe, again = self.recipe, bool(self.process.length)
        entry = Started(
            self.now(),
            recipe=self.job.recipe,
            model=self.process.start.model if again else getattr(self.engine.models, recipe.model),
            effort=recipe.effort,
            max_tokens=recipe.max_tokens,
            system=self.engine.library.system_prompt(recipe),
            tools=[tool.definition for tool in self.tools.values()],
            task=render("prompts/task.md", task=self.job.task, resumed=again and self.process.patch != self.job.patch),
            patch=self.sandbox.patch,
        )
        await self.journal.write(entry)

    def _unheard(self) -> dict[str, str]:
        return {id: text for id, text in self.job.inbox.items() if id not in self.process.heard}

    async def _ask_model(self) -> str:
        """Add the model's next usable reply to the history, or say why there is none."""
        start = self.process.start
        for _ in range(BAD_REPLIES):
            self.engine.deadline.need(self.engine.allowances.model)
            messages = self.process.messages
            prompt = Prompt(start.model, start.system, start.tools, messages, start.max_tokens, start.effort)
            try:
                reply, cost = await self.engine.meter.complete(prompt)
            except PromptTooLong:
                return "The worker's history no longer fits the model's window."
            has_calls = any(block["type"] == "tool_use" for block in reply.content)
            whole = reply.stop_reason == "tool_use" if has_calls else reply.stop_reason in _ENDS
            usable = whole and (has_calls or bool(_text(reply.content)))
            await self.journal.write(Replied(self.now(), reply.content if usable else [], reply.usage, cost))
            if usable and reply.stop_reason != "pause_turn":
                return ""
            if whole and not usable:
                return "The model answered with neither text nor a tool call."
            if reply.stop_reason in ("refusal", "model_context_window_exceeded"):
                break
            if reply.stop_reason == "max_tokens":
                await self.journal.write(Told(self.now(), {f"cut-{self.process.length}": render("prompts/cut.md")}))
        return f"The model gave no usable reply: {reply.stop_reason}."

    async def _run_batch(self, calls: list[Block]) -> None:
        results: list[Block] = []
        verdict = late = None
        for call in calls:
            try:
                outcome = await self._run_tool(call)
            except ToolError as error:
                results.append(_result(call, redact(str(error)), failed=True))
            except OutOfTime as error:  # What is done is saved, and the next step runs the rest.
                late = error
                break
            else:
                verdict = outcome if isinstance(outcome, Verdict) else verdict
                results.append(_result(call, outcome if isinstance(outcome, str) else "Recorded."))
        patch = None if self.sandbox.patch == self.process.patch else self.sandbox.patch
        await self.journal.write(Answered(self.now(), results, patch, verdict))
        if late:
            raise late

    async def _run_tool(self, call: Block) -> str | Verdict:
        if call["name"] not in self.tools:
            raise ToolError(f"There is no tool {call['name']}. You have: {', '.join(self.tools)}.")
        outcome = await self.tools[call["name"]].call(self, call["input"])
        if isinstance(outcome, Verdict) or len(outcome := redact(outcome)) <= RESULT_LIMIT:
            return outcome
        await self.engine.store.put(self.engine.lease, f"result/{call['id']}", outcome.encode())
        return render("prompts/stored.md", id=call["id"], head=outcome[:2000], tail=outcome[-6000:], size=len(outcome))

    async def _stop(self, stop: Stop, status: Status, text: str = "") -> Stop:
        await self.journal.write(Stopped(self.now(), stop, status, text))
        return stop


_ENDS = ("end_turn", "stop_sequence", "pause_turn")


def _result(call: Block, text: str, failed: bool = False) -> Block:
    block: Block = {"type": "tool_result", "tool_use_id": call["id"], "content": text or "(no output)"}
    return block | {"is_error": True} if failed else block


def _text(content: list[Block]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text").strip()
