"""What the simulated GitHub keeps."""

import time
from dataclasses import dataclass, field


def stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def is_bot(login: str) -> bool:
    return login.endswith("[bot]") or login == "Copilot"


@dataclass
class Text:
    """A comment, or the title and body of an issue or pull request."""

    id: int
    author: str
    body: str
    at: float
    title: str = ""
    published_at: float = (
        0  # Of a comment in a thread. Until then it is a draft, which only its author sees.
    )
    editor: str | None = None
    edited_at: float | None = None
    reactions: set[str] = field(default_factory=set)


@dataclass
class Review:
    text: Text
    state: str
    commit: str


@dataclass
class Thread:
    path: str
    line: int
    comments: list[Text]
    commit: str
    hunk: str = ""
    start_line: int | None = None
    resolved: bool = False
    outdated: bool = False

    @property
    def id(self) -> str:
        return f"PRRT_{self.comments[0].id}"


@dataclass
class Labelling:
    id: int
    added: bool
    label: str
    actor: str
    at: float


@dataclass
class WorkflowRun:
    id: int
    name: str
    commit: str
    conclusion: str | None = None  # Set only for one that never starts its jobs.


@dataclass
class CheckRun:
    id: int
    name: str
    commit: str
    run: WorkflowRun | None
    conclusion: str | None = None
    log: bytes = b""
    annotations: list[tuple[str, int, str]] = field(default_factory=list)
    script: str = ""
    phase: str = "IN_PROGRESS"  # Until it has a conclusion.


@dataclass
class CommitStatus:
    context: str
    commit: str
    state: str
    description: str
    at: float


@dataclass(frozen=True)
class Token:
    repo_ids: frozenset[int] | None
    permissions: dict[str, str]
    expires_at: float


@dataclass(frozen=True)
class Call:
    """One API call, for counting and for holding against GitHub's schemas."""

    method: str
    route: str
    sent: object
    status: int
    answer: object

    @property
    def is_charged(self) -> bool:
        """To the installation's hourly quota. Calls that are signed with the App's own key have another."""
        return self.status != 304 and not self.route.startswith("/app")

    @property
    def writes(self) -> bool:
        return self.method != "GET" and (
            self.route != "/graphql" or str(self.sent).startswith("{'query': 'mutation")
        )
