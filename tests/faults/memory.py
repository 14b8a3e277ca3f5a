"""Git and the sandbox, in memory. A tree is a dict, and a patch lists each changed file before and after."""

import asyncio
import hashlib
import json

from app.git.plumbing import GitError
from guardrails.verdict import FileChange
from pipeline.ports.git import CommitInfo, Staged


def digest(thing):
    return hashlib.sha1(repr(thing).encode()).hexdigest()


def patch_between(old, new):
    changes = {
        path: [old.get(path), new.get(path)]
        for path in sorted(old | new)
        if old.get(path) != new.get(path)
    }
    return json.dumps(changes).encode() if changes else b""


def patched(files, patch):
    changes = json.loads(patch or "{}")
    if any(files.get(path) != before for path, (before, _) in changes.items()):
        return None
    return {
        path: text
        for path, text in (files | {p: after for p, (_, after) in changes.items()}).items()
        if text is not None
    }


class MemoryDisks:
    def origin(self):
        return MemoryGit()

    def equip(self, machine):
        """A new machine's clone and sandboxes."""
        clone = machine.hooked(MemoryClone(machine.rig.repo), "git", only=("fetch", "push"))
        return clone, MemorySandboxes(machine.rig.repo.bare, machine.rig.seconds)

    def close(self):
        pass


class MemoryGit:
    """What the simulated GitHub asks of a bare repository."""

    def __init__(self):
        self.trees, self.commits, self.branches = {}, {}, {}

    def tree(self, files):
        self.trees[id := digest(sorted(files.items()))] = files
        return id

    def files(self, id):
        return self.trees[self.commits[id]["tree"] if id in self.commits else id]

    def make(self, tree, parents, author, message, at=0):
        commit = {"tree": tree, "parents": parents, "author": author, "message": message, "at": at}
        self.commits[id := digest(commit)] = commit
        return id

    def history(self, commit):
        older = (
            older for parent in self.commits[commit]["parents"] for older in self.history(parent)
        )
        return list(dict.fromkeys([commit, *older]))

    def merge_base(self, one, other):
        shared = [commit for commit in self.history(one) if commit in self.history(other)]
        return max(shared, key=lambda commit: len(self.history(commit)))

    def merge(self, ours, theirs):
        """A file that both sides have changed is a conflict."""
        base, our, their = map(self.files, (self.merge_base(ours, theirs), ours, theirs))
        changed = {
            path: text
            for path, text in their.items()
            if text not in (base.get(path), our.get(path))
        }
        conflicts = [path for path in changed if our.get(path) != base.get(path)]
        marked = {
            path: f"<<<<<<< {ours}\n{our[path]}=======\n{their[path]}>>>>>>> {theirs}\n"
            for path in conflicts
        }
        return self.tree(our | changed | marked), conflicts

    def tip(self, branch):
        return self.branches.get(branch)

    def read(self, commit, path):
        return self.files(commit).get(path)

    def commit(self, branch, parent, files, author, message):
        tree = self.tree((self.files(parent) if parent else {}) | files)
        self.branches[branch] = self.make(
            tree, [parent] if parent else [], f"{author}@example.invalid", message
        )
        return self.branches[branch]

    def commit_tree(self, tree, parents, author, message, committer):
        return self.make(tree, parents, f"{author}@example.invalid", message)

    def merged_tree(self, base, head):
        tree, conflicts = self.merge(head, base)
        return None if conflicts else tree

    def git(self, command, *arguments):
        """Three commands on refs, and `show` or `log` in a format of trees and addresses."""
        if command == "for-each-ref":
            return self.tip(arguments[0].removeprefix("refs/heads/")) or ""
        if command == "update-ref":
            self.branches[arguments[0].removeprefix("refs/heads/")] = arguments[1]
            return ""
        if command == "rev-parse":
            return self.commits[arguments[0].removesuffix("^{tree}")]["tree"]
        *_, form, tip = arguments
        if form == "--format=%P":
            return " ".join(self.commits[tip]["parents"])
        line = (
            form.removeprefix("--format=")
            .replace("%T", "{tree}")
            .replace("%ae", "{author}")
            .replace("%ce", "{author}")
        )
        commits = {"show": [tip], "log": self.history(tip)}[command]
        return "\n".join(line.format(**self.commits[commit]) for commit in commits)


class MemoryClone:
    """The repository port, with `fetch` and `push` for the GitHub adapter."""

    def __init__(self, repo):
        self.repo, self.git = repo, repo.bare

    async def fetch(self, remote, commits):
        await asyncio.sleep(0.5)

    async def push(self, remote, branch, candidate, approved, author):
        await asyncio.sleep(0.5)
        parents = [candidate.parent, *filter(None, [candidate.merging])]
        commit = self.git.make(approved.tree, parents, author[1], candidate.message, candidate.at)
        if self.git.tip(branch) not in (candidate.parent, commit):
            raise GitError("stale info")
        self.git.branches[branch] = commit
        self.repo.notice_pushes(self.repo.github.bot)
        return commit

    async def files(self, tree):
        return {path: text.encode() for path, text in self.git.files(tree).items()}

    async def read(self, tree, paths):
        return {
            path: content for path, content in (await self.files(tree)).items() if path in paths
        }

    async def blobs(self, tree):
        return {path: digest(text) for path, text in self.git.files(tree).items()}

    async def changed_paths(self, before, after):
        return list(json.loads(await self.patch(before, after) or "{}"))

    async def changes(self, before, after):
        old, new = await self.files(before), await self.files(after)
        return [
            FileChange(path, old.get(path), new.get(path))
            for path in await self.changed_paths(before, after)
        ]

    async def diff(self, before, after):
        return (await self.patch(before, after)).decode()

    async def patch(self, before, after):
        return patch_between(self.git.files(before), self.git.files(after))

    async def apply(self, tree, patch):
        files = patched(self.git.files(tree), patch)
        return files and self.git.tree(files)

    carry = apply

    async def overlay(self, tree, source, paths):
        kept = {path: text for path, text in self.git.files(tree).items() if path not in paths}
        return self.git.tree(
            kept | {path: text for path, text in self.git.files(source).items() if path in paths}
        )

    async def merge_base(self, one, other):
        return self.git.merge_base(one, other)

    async def merge(self, ours, theirs):
        return self.git.merge(ours, theirs)

    async def subjects(self, commit, count):
        return ["Start"]

    async def log(self, tip, count, since=""):
        older = self.git.history(since) if since else []
        commits = {id: self.git.commits[id] for id in self.git.history(tip) if id not in older}
        return [
            CommitInfo(
                id,
                tuple(commit["parents"]),
                commit["author"],
                commit["author"],
                commit["message"],
            )
            for id, commit in list(commits.items())[:count]
        ]

    async def stage(self, before, after):
        return Staged(after)

    async def left_out(self, tree):
        return []

    def for_pull_request(self, pr, origin):
        return self

    async def bundle(self, tree):
        raise AssertionError("The sandbox in memory reads trees directly.")


class MemorySandboxes:
    def __init__(self, git, seconds):
        self.git, self.seconds, self.built = git, seconds, set()

    async def has(self, environment):
        return environment in self.built

    async def set_up(self, plan):
        await asyncio.sleep(self.seconds())
        self.built.add(plan.id)

    def open(self, source, environment, patch=b"", services=()):
        return MemorySandbox(self, source.tree, patch)


class MemorySandbox:
    """Its check does what `cast.CHECK` does."""

    def __init__(self, host, tree, patch):
        self.host, self.tree, self.patch = host, tree, patch

    async def call(self, operation, **arguments):
        files = patched(start := self.host.git.files(self.tree), self.patch)
        if operation == "write":
            self.patch = patch_between(start, files | {arguments["path"]: arguments["content"]})
            return {"output": "Written."}
        await asyncio.sleep(self.host.seconds())
        broken = "BROKEN" in files.get("local.txt", "")
        output = f"{'not ' * broken}ok 1 - adds\n" + "error: BROKEN" * broken
        return {"exit": int(broken), "output": output, "stopped": "", "reports": {}, "root": "/"}

    async def aclose(self):
        pass
