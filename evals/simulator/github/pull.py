"""A pull request, and what people do to it."""

from typing import TYPE_CHECKING, Any

from evals.simulator.github import payloads
from evals.simulator.github.bare import FileChanges
from evals.simulator.github.conversation import Conversation
from evals.simulator.github.records import ReviewThread, SubmittedReview, Text

if TYPE_CHECKING:
    from evals.simulator.github.repo import Repo


class Pull(Conversation):
    EVENT = "pull_request"
    PERMISSION = "pull_requests"

    def __init__(self, repo: "Repo", number: int, text: Text, branch: str, head: str) -> None:
        super().__init__(repo, number, text)
        self.branch = branch
        self.head = head
        self.base_branch = "main"
        self.draft = False
        self.from_fork = False
        self.queued_at: float | None = None
        self.unknown_mergeability = 0  # For so many more looks.
        self.reviews: list[SubmittedReview] = []
        self.threads: list[ReviewThread] = []

    @property
    def id(self) -> str:
        return f"PR_{self.text.id}"

    @property
    def base(self) -> str:
        return self.repo.bare.tip(self.base_branch) or ""

    @property
    def bot_commits(self) -> list[str]:
        """Frankie's commits, oldest first."""
        author = f"--author={self.repo.github.bot}"
        return self.repo.bare.git(
            "rev-list", "--reverse", "-F", author, f"{self.base}..{self.head}"
        ).split()

    def read(self, path: str) -> str | None:
        return self.repo.read(self.head, path)

    def push(self, files: FileChanges, by: str = "maintainer", onto: str = "") -> str:
        return self.repo.push(self.branch, files, by, onto=onto)

    def review(self, body: str = "", state: str = "COMMENTED", by: str = "reviewer") -> None:
        review = SubmittedReview(self.repo.text(by, body), state, self.head)
        self.reviews.append(review)
        self.announce("pull_request_review", "submitted", by, review=payloads.review(review))

    def comment_on(
        self, path: str, line: int, body: str, by: str = "reviewer", start_line: int | None = None
    ) -> ReviewThread:
        lines = (self.read(path) or "").splitlines()
        first = max(0, (start_line or line) - 4)
        shown = [f"+{text}" for text in lines[first:line]]
        header = f"@@ -0,0 +{line - len(shown) + 1},{len(shown)} @@"
        thread = ReviewThread(path, line, [], self.head, "\n".join([header, *shown]), start_line)
        self.threads.append(thread)
        self.reply(thread, body, by)
        return thread

    def reply(self, thread: ReviewThread, body: str, by: str = "reviewer") -> Text:
        comment = self.draft_reply(thread, body, by)
        self.submit(comment)
        return comment

    def draft_reply(self, thread: ReviewThread, body: str, by: str = "reviewer") -> Text:
        """Reply in a pending review. Submitting it changes neither its id nor its place."""
        comment = self.repo.text(by, body)
        thread.comments.append(comment)
        return comment

    def submit(self, draft: Text) -> None:
        draft.published_at = self.repo.github.clock.now()
        self.announce(
            "pull_request_review_comment", "created", draft.author, comment=payloads.inline(draft)
        )

    def resolve(self, thread: ReviewThread, by: str = "reviewer") -> None:
        thread.resolved = True
        self.announce("pull_request_review_thread", "resolved", by, thread={"node_id": thread.id})

    def retarget(self, branch: str, by: str = "maintainer") -> None:
        self.base_branch = branch
        self.announce("pull_request", "edited", by)

    def announce(self, event: str, action: str, by: str, **more: Any) -> None:
        self.updated_at = self.repo.github.clock.now()
        self.repo.announce(
            event, by, action=action, pull_request=payloads.pull_request(self), **more
        )
