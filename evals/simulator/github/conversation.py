"""What an issue and a pull request have in common, and what people do to either."""

from typing import TYPE_CHECKING, Any, ClassVar

from evals.simulator.github import payloads
from evals.simulator.github.records import Labelling, Renaming, Text

if TYPE_CHECKING:
    from evals.simulator.github.repo import Repo


class Conversation:
    """By itself, an issue."""

    EVENT: ClassVar[str] = "issues"  # The name of its webhook.
    PERMISSION: ClassVar[str] = "issues"

    def __init__(self, repo: "Repo", number: int, text: Text) -> None:
        self.repo = repo
        self.number = number
        self.text = text
        self.state = "OPEN"
        self.locked = False
        self.updated_at = text.at
        self.labels: set[str] = set()
        self.labellings: list[Labelling] = []
        self.comments: list[Text] = []

    @property
    def id(self) -> str:
        return f"I_{self.text.id}"

    @property
    def bot_comments(self) -> list[Text]:
        return [comment for comment in self.comments if comment.author == self.repo.github.bot]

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
            self.announce(self.EVENT, "edited", by)

    def retitle(self, title: str, by: str = "maintainer") -> None:
        self.text.renamings.append(Renaming(self.text.title, by, self.repo.github.clock.now()))
        self.text.title = title
        self.announce(self.EVENT, "edited", by)

    def delete(self, comment: Text, by: str = "maintainer") -> None:
        self.comments.remove(comment)
        self._announce_comment("deleted", comment, by)

    def _relabelled(self, added: bool, name: str, by: str) -> None:
        github = self.repo.github
        self.labellings.append(Labelling(next(github.ids), added, name, by, github.clock.now()))
        self.announce(self.EVENT, "labeled" if added else "unlabeled", by, label={"name": name})

    def close(self, merged: bool = False, by: str = "maintainer") -> None:
        self.state = "MERGED" if merged else "CLOSED"
        self.announce(self.EVENT, "closed", by)

    def announce(self, event: str, action: str, by: str, **more: Any) -> None:
        self.updated_at = self.repo.github.clock.now()
        self.repo.announce(event, by, action=action, issue=payloads.issue(self), **more)

    def _announce_comment(self, action: str, comment: Text, by: str) -> None:
        self.updated_at = self.repo.github.clock.now()
        about = {"issue": payloads.issue(self), "comment": payloads.comment(self, comment)}
        self.repo.announce("issue_comment", by, action=action, **about)
