"""What Frankie says in Slack.

It quotes neither the repository nor the model: the details stay on the pull request.
"""

from html import escape

from pipeline.ports.store import Address
from pipeline.run import Follower, Run, State
from pipeline.text.commands import Verb

USAGE = (
    "I know `/frankie PR-URL`, `/frankie PR-URL --force` and `/frankie_cancel PR-URL`. "
    "An issue's address will do too."
)
GITHUB_IS_SILENT = (
    "GitHub did not answer in time, so I have done nothing. "
    "Try again, or comment on the pull request."
)

_ENDS = {
    State.IDLE: "I was not working on it, so there was nothing to cancel.",
    State.SPEC_INCOMPLETE: "The spec leaves too much open. My questions are on GitHub.",
    State.READY: "It is ready for its first human review.",
    State.NEEDS_HUMAN: "I need a person. My comment on GitHub says why, and what to do.",
    State.CANCELLED: "It is cancelled.",
}


def escaped(text: str) -> str:
    """With these three characters escaped, Slack makes no mention and no labelled link."""
    return escape(text, quote=False)


def unmapped(member: str) -> str:
    return (
        "I do not know who you are on GitHub. "
        f"Ask the operator to add `{member}=YOUR-LOGIN` to FRANKIE_SLACK_USERS."
    )


def elsewhere(site: str) -> str:
    return f"I work only on pull requests at {site}."


def heard(verb: Verb, address: Address, login: str) -> str:
    return f"Asked to {verb} {address} as {login}. I will send you a message when the run ends."


def ended(run: Run, follower: Follower) -> str:
    if follower.refused:
        return "I have done nothing, as your GitHub account has no write permission there."
    if follower.declined:
        return "I have done nothing. My comment on the issue says why."
    return "It is closed, so I am not working on it." if run.lifecycle.closed else _ENDS[run.state]
