"""What the simulated GitHub keeps."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any


def stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def is_bot(login: str) -> bool:
    return login.endswith("[bot]") or login == "Copilot"


@dataclass(frozen=True)
class Revision:
    body: str
    editor: str
    at: float


@dataclass(frozen=True)
class Renaming:
    previous_title: str
    actor: str
    at: float


@dataclass
class Text:
    """A comment, or the title and body of an issue or pull request."""

    id: int
    author: str
    body: str
    at: float
    title: str = ""
    # Of a comment in a thread. Until then it is a draft, which only its author sees.
    published_at: float = 0
    editor: str | None = None
    edited_at: float | None = None
    reactions: set[str] = field(default_factory=set)
    revisions: list[Revision] = field(default_factory=list)  # Oldest first.
    renamings: list[Renaming] = field(default_factory=list)

    def revise(self, body: str, by: str, at: float) -> None:
        """Change the body. The history is empty until the first edit, which adds the original."""
        if not self.revisions:
            self.revisions.append(Revision(self.body, self.author, self.at))
        self.revisions.append(Revision(body, by, at))
        self.body = body
        self.editor = by
        self.edited_at = at


@dataclass
class SubmittedReview:
    text: Text
    state: str
    commit: str


@dataclass
class ReviewThread:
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
    event: str = "pull_request"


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
class ApiCall:
    """One API call, for counting and for holding against GitHub's schemas."""

    method: str
    route: str
    sent: object
    status: int
    answer: object

    @property
    def is_charged(self) -> bool:
        """Whether it counts against the installation's quota. The App's own calls do not."""
        return self.status != 304 and not self.route.startswith("/app")

    @property
    def writes(self) -> bool:
        if self.route == "/graphql" and isinstance(self.sent, dict):
            return bool(self.sent["query"].startswith("mutation"))
        return self.method != "GET"


@dataclass(frozen=True)
class WebhookDelivery:
    event: str
    payload: dict[str, Any]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass
class Registration:
    """The App's manifest. Deliveries ignore its hook's address, and go to `webhook_url`."""

    manifest: dict[str, Any] = field(default_factory=dict)
    owner: str = ""
    codes: dict[str, float] = field(default_factory=dict)  # When each expires.
    attempts: list[dict[str, Any]] = field(default_factory=list)  # Of deliveries, newest first.

    def note_attempt(self, status: int, at: float) -> None:
        said = "OK" if status < 300 else f"Invalid HTTP Response: {status}"
        self.attempts.insert(0, {"status": said, "status_code": status, "delivered_at": stamp(at)})
