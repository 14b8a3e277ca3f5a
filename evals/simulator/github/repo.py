"""A repository, and what people do in it."""

import hashlib
from functools import cache
from typing import Any

from evals.simulator.github import payloads
from evals.simulator.github.bare import FileChanges
from evals.simulator.github.ci import CI
from evals.simulator.github.conversation import Conversation
from evals.simulator.github.pull import Pull
from evals.simulator.github.records import Text
from evals.simulator.github.site import GitHubSite


class Repo:
    def __init__(self, github: GitHubSite, name: str) -> None:
        self.github = github
        self.id = next(github.ids)
        self.names = [name]  # The last is its name now.
        self.bare = github.make_bare(self.id)
        self.roles = {
            "maintainer": "admin",
            "reviewer": "write",
            "triager": "triage",
            "reader": "read",
        }
        self.labels: set[str] = set()
        self.pulls: dict[int, Pull] = {}
        self.activity: list[dict[str, Any]] = []  # Pushes to pull requests, the latest first.
        self.issues: dict[int, Text] = {}
        self.issue_pages: dict[
            int, Conversation
        ] = {}  # Each of those with its comments and labels.
        self.private = True
        self.lfs: dict[str, bytes] = {}  # The content of LFS files, by its SHA-256.
        self.required: list[str] = []  # By a ruleset on main.
        self.protected: dict[str, list[str]] = {}  # Required checks, by classic protection.
        self.signed: set[str] = set()  # The branches on which a ruleset demands signed commits.
        self.signed_commits: set[str] = set()
        self.installed = True
        self.archived = False
        self.kilobytes = 100
        self.ci = CI(self)
        self.fact = cache(self.bare.git)  # For questions about commits, whose answers never change.
        self.merged_tree = cache(self.bare.merged_tree)
        self.read = cache(self.bare.read)

    @property
    def name(self) -> str:
        return self.names[-1]

    def text(self, author: str, body: str, title: str = "") -> Text:
        return Text(next(self.github.ids), author, body, self.github.clock.now(), title)

    def push(
        self,
        branch: str,
        files: FileChanges,
        by: str = "maintainer",
        message: str = "Edit",
        onto: str = "",
    ) -> str:
        """Commit to a branch. With `onto`, it is a force-push on top of that commit."""
        parent = onto or self.bare.tip(branch) or self.bare.tip("main")
        commit = self.bare.commit(branch, parent, files, by, message)
        self.notice_pushes(by)
        return commit

    def notice_pushes(self, by: str) -> None:
        for pull in self.pulls.values():
            if pull.state != "OPEN":
                continue
            tip = self.bare.tip(pull.branch)
            if tip and tip != pull.head:
                before = pull.head
                pull.head = tip
                push = {"ref": f"refs/heads/{pull.branch}", "before": before, "after": tip}
                self.activity.insert(0, push | {"actor": payloads.user(by)})
                pull.announce("pull_request", "synchronize", by)
                self.ci.start(pull, before)

    def open_issue(self, title: str, body: str, by: str = "maintainer") -> int:
        number = self._next_number()
        self.issues[number] = self.text(by, body, title)
        self.issue_pages[number] = Conversation(self, number, self.issues[number])
        return number

    def comment_on_issue(self, number: int, body: str, by: str = "maintainer") -> None:
        self.issue_pages[number].comment(body, by)

    def store_in_lfs(self, content: bytes) -> str:
        """Put the content on the LFS server, and return the pointer that is to be committed."""
        oid = hashlib.sha256(content).hexdigest()
        self.lfs[oid] = content
        version = "version https://git-lfs.github.com/spec/v1"
        return f"{version}\noid sha256:{oid}\nsize {len(content)}\n"

    def open_pr(
        self,
        body: str,
        title: str = "A change",
        files: FileChanges | None = None,
        branch: str = "",
        by: str = "maintainer",
    ) -> Pull:
        branch = branch or f"change-{self._next_number()}"
        self.push(branch, files or {}, by, title)
        return self.open_pr_from(branch, self.text(by, body, title))

    def open_pr_from(self, branch: str, text: Text, draft: bool = False) -> Pull:
        number = self._next_number()
        pull = Pull(self, number, text, branch, self.bare.tip(branch) or "")
        pull.draft = draft
        self.pulls[number] = pull
        pull.announce("pull_request", "opened", text.author)
        self.ci.start(pull)
        return pull

    def rename(self, name: str) -> None:
        self.names.append(name)

    def announce(self, event: str, by: str, **payload: Any) -> None:
        if self.installed:
            self.github.announce(
                event,
                {**payload, "repository": payloads.repository(self), "sender": payloads.user(by)},
            )

    def _next_number(self) -> int:
        return len(self.pulls) + len(self.issues) + 1
