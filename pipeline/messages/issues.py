"""What Frankie says on an issue."""

from pipeline.text.markdown import inert_paragraphs

ISSUES_ARE_OFF = (
    "I build from issues only where a repository asks for that, as it means opening a pull "
    "request. To turn it on, put `issues: true` in `.frankie/config.yml` on the default branch, "
    "and ask me again."
)
NOTHING_TO_REVIEW = "There is nothing to review on an issue. Ask on a pull request."


def declined(reason: str) -> str:
    return inert_paragraphs(reason)


def opened(requester: str, number: int) -> str:
    return f"@{requester} the spec is clear, and I am building it in the draft #{number}."


def sticky(number: int) -> str:
    return (
        f"### Frankie: see #{number}\n\n"
        "The work is in that pull request. `/frankie` and `/frankie_cancel` work here too."
    )


def passed_on(number: int) -> str:
    return f"I have passed that on to #{number}. If it is closed, reopen it and ask again."


def ask_there(number: int) -> str:
    return f"The work is in #{number}, so please ask there."
