"""The model and Slack: does each take its key?"""

from contextlib import aclosing

from app.claude import Claude
from app.settings import Settings
from app.slack import refuse_half_set_up, slack_chat
from app.wiring import refuse_keyless
from handlers.doctor.diagnostics import Diagnostic, Diagnostics
from pipeline.ports.model import Prompt, Usage

SECONDS = 60


async def examine_models(settings: Settings) -> Diagnostics:
    """Get a real reply from each, as only that shows a spent balance or a forbidden model."""
    refuse_keyless(settings)
    asked = [{"role": "user", "content": [{"type": "text", "text": "Are you there?"}]}]
    async with aclosing(Claude(settings, SECONDS)) as claude:
        for name in dict.fromkeys(
            (settings.model, settings.fast_model, *settings.repo_models.values())
        ):
            claude.price(name, Usage())
            await claude.complete(
                Prompt(name, "Answer in one word.", [], asked, max_tokens=32, effort="low")
            )
            yield Diagnostic("model", "ok", f"{name} answers.")


async def examine_slack(settings: Settings) -> Diagnostics:
    refuse_half_set_up(settings)
    chat = slack_chat(settings)
    if not chat:
        return
    team = (await chat.call("auth.test"))["team"]
    if settings.slack_users:
        yield Diagnostic(
            "slack", "ok", f"{team}; members mapped to GitHub: {len(settings.slack_users)}"
        )
    else:
        yield Diagnostic(
            "slack", "failed", f"Nobody in {team} may command Frankie.", "Set FRANKIE_SLACK_USERS."
        )
