"""Have a model turn a draft into a spec as a person would write it, without seeing the fix."""

from dataclasses import replace

from evals.mining.drafting import Draft, added_text, quotes_the_fix
from evals.mining.history import Commit
from guardrails.secrets import redact
from pipeline.ports.model import Model, Prompt
from pipeline.text.markdown import clip

SYSTEM = """You write the description of a pull request for work that nobody has started.
You get the message of the commit that later did the work, the tests that it added, and what they
showed before it. Say what goes wrong or is missing, and what should happen, so that someone who
never sees the tests could pass them. Name every public function, option, error and message that the
tests rely on, and give one or two examples of your own. Say nothing of the cause, of the place to
change or of the method, and do not mention the tests or the commit.
Answer with the description alone, in under 250 words of Markdown."""


async def rewrite(model: Model, name: str, commit: Commit, plain: Draft) -> tuple[Draft, float]:
    """The new draft and its cost. If it is cut off or quotes the fix, `plain` is kept."""
    tests = added_text(commit.tests)
    parts = {
        "message": clip(commit.message, 4000),
        "tests": clip(tests, 20_000),
        "seen": plain.spec,
    }
    text = redact("\n".join(f"<{tag}>\n{part}\n</{tag}>" for tag, part in parts.items()))
    question = {"role": "user", "content": [{"type": "text", "text": text}]}
    answer = await model.complete(Prompt(name, SYSTEM, [], [question], 4000, "low"))
    spec = "".join(block["text"] for block in answer.content if block["type"] == "text").strip()
    cost = model.price(name, answer.usage)
    if not spec or answer.stop_reason != "end_turn" or quotes_the_fix(commit, spec):
        return plain, cost
    return replace(plain, spec=f"{spec}\n"), cost
