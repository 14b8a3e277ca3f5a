"""A pull request, and what people do to it."""

from typing import TYPE_CHECKING, Any

from evals.simulator.github import payloads
from evals.simulator.github.bare import FileChanges
from evals.simulator.github.records import Labelling, Renaming, ReviewThread, SubmittedReview, Text

if TYPE_CHECKING:
    from evals.simulator.github.repo import Repo


class Pull:
    def __init__(self, repo: "Repo", number: int, text: Text, branch: str, head: str) -> None:
        self.repo = repo
        self.number = number
        self.text = text
        self.branch = branch
        self.head = head
        self.base_branch = "main"
        self.state = "OPEN"
        self.draft = False
        self.locked = False
        self.from_fork = False
        self.queued_at: float | None = None
        self.unknown_mergeability = 0  # For so many more looks.
        self.updated_at = text.at
        self.labels: set[str] = set()
        self.labellings: list[Labelling] = []
        self.comments: list[Text] = []
        self.reviews: list[SubmittedReview] = []
        self.threads: list[ReviewThread] = []

    @property
    def id(self) -> str:
        return f"PR_{self.text.id}"

    @property
    def base(self) -> str:
        return self.repo.bare.tip(self.base_branch) or ""

    @property
    def bot_comments(self) -> list[Text]:
        return [comment for comment in self.comments if comment.author == self.repo.github.bot]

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

    def label(self, name: str, by: str = "maintainer") -> None:
        self.repo.labels.add(name)
        if name not in self.labels:
            self.labels.add(name)
            self._relabelled(True, name, by)

    def unlabel(self, name: str, by: str = "maintainer") -> None:
        self.labels.remove(name)
        self._relabelled(False, name, by)

    def comment(self, body: str, by: str = "maintainer") -> Text:
        comment = self.repo.text(by, body)
        self.comments.append(comment)
        self._announce_comment("created", comment, by)
        return comment

    def edit(self, text: Text, body: str, by: str = "maintainer") -> None:
        text.revise(body, by, self.repo.github.clock.now())
        if text in self.comments:
            self._announce_comment("edited", text, by)
        elif text is self.text:
            self.announce("pull_request", "edited", by)

    def retitle(self, title: str, by: str = "maintainer") -> None:
        self.text.renamings.append(Renaming(self.text.title, by, self.repo.github.clock.now()))
        self.text.title = title
        self.announce("pull_request", "edited", by)

    def delete(self, comment: Text, by: str = "maintainer") -> None:
        self.comments.remove(comment)
        self._announce_comment("deleted", comment, by)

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

    def close(self, merged: bool = False, by: str = "maintainer") -> None:
        self.state = "MERGED" if merged else "CLOSED"
        self.announce("pull_request", "closed", by)

    def retarget(self, branch: str, by: str = "maintainer") -> None:
        self.base_branch = branch
        self.announce("pull_request", "edited", by)

    def announce(self, event: str, action: str, by: str, **more: Any) -> None:
        self.updated_at = self.repo.github.clock.now()
        self.repo.announce(
            event, by, action=action, pull_request=payloads.pull_request(self), **more
        )

    def _relabelled(self, added: bool, name: str, by: str) -> None:
        github = self.repo.github
        self.labellings.append(Labelling(next(github.ids), added, name, by, github.clock.now()))
        self.announce("pull_request", "labeled" if added else "unlabeled", by, label={"name": name})

    def _announce_comment(self, action: str, comment: Text, by: str) -> None:
        self.updated_at = self.repo.github.clock.now()
        issue = {
            "number": self.number,
            "pull_request": {"url": payloads.api_url(self.repo, f"pulls/{self.number}")},
        }
        self.repo.announce(
            "issue_comment", by, action=action, issue=issue, comment=payloads.comment(self, comment)
        )
