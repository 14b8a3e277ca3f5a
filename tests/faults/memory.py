"""Git in memory. A tree is a dict, and a patch lists each changed file before and after."""

import asyncio
import hashlib
import json

from app.git.plumbing import GitError
from guardrails.verdict import FileChange
from pipeline.ports.git import CommitInfo, Staged


def digest(thing):
    return hashlib.sha1(repr(thing).encode()).hexdigest()


def patch_between(old, new):
    changes = {}
    for path in sorted(old | new):
        if old.get(path) != new.get(path):
            changes[path] = [old.get(path), new.get(path)]
    return json.dumps(changes).encode() if changes else b""


def patched(files, patch):
    """The files after the patch, or None if it does not apply."""
    result = dict(files)
    for path, (before, after) in json.loads(patch or "{}").items():
        if files.get(path) != before:
            return None
        result[path] = after
    return {path: text for path, text in result.items() if text is not None}


class MemoryGit:
    """What the simulated GitHub asks of a bare repository."""

    def __init__(self):
        self.trees = {}
        self.commits = {}
        self.branches = {}

    def tree(self, files):
        id = digest(sorted(files.items()))
        self.trees[id] = files
        return id

    def files(self, id):
        return self.trees[self.commits[id]["tree"] if id in self.commits else id]

    def make(self, tree, parents, author, message, at=0):
        commit = {"tree": tree, "parents": parents, "author": author, "message": message, "at": at}
        id = digest(commit)
        self.commits[id] = commit
        return id

    def history(self, commit):
        commits = [commit]
        for parent in self.commits[commit]["parents"]:
            commits += self.history(parent)
        return list(dict.fromkeys(commits))

    def is_on_main(self, tree):
        """Whether some commit of the default branch has just these files."""
        return self.files(tree) in map(self.files, self.history(self.tip("main")))

    def merge_base(self, one, other):
        others = self.history(other)
        shared = [commit for commit in self.history(one) if commit in others]
        return max(shared, key=lambda commit: len(self.history(commit)))

    def merge(self, ours, theirs):
        """A file that both sides have changed is a conflict."""
        base = self.files(self.merge_base(ours, theirs))
        our = self.files(ours)
        merged = dict(our)
        conflicts = []
        for path, text in self.files(theirs).items():
            if text in (base.get(path), our.get(path)):
                continue
            merged[path] = text
            if our.get(path) != base.get(path):
                conflicts.append(path)
                merged[path] = f"<<<<<<< {ours}\n{our[path]}=======\n{text}>>>>>>> {theirs}\n"
        return self.tree(merged), conflicts

    def tip(self, branch):
        return self.branches.get(branch)

    def read(self, commit, path):
        return self.files(commit).get(path)

    def commit(self, branch, parent, files, author, message):
        earlier = self.files(parent) if parent else {}
        parents = [parent] if parent else []
        self.branches[branch] = self.commit_tree(
            self.tree(earlier | files), parents, author, message, author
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
        line = form.removeprefix("--format=").replace("%T", "{tree}")
        line = line.replace("%ae", "{author}").replace("%ce", "{author}")
        commits = {"show": [tip], "log": self.history(tip)}[command]
        return "\n".join(line.format(**self.commits[commit]) for commit in commits)


class MemoryClone:
    """The repository port, with `fetch` and `push` for the GitHub adapter."""

    def __init__(self, repo):
        self.repo = repo
        self.git = repo.bare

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
        files = await self.files(tree)
        return {path: content for path, content in files.items() if path in paths}

    async def blobs(self, tree):
        return {path: digest(text) for path, text in sorted(self.git.files(tree).items())}

    async def changed_paths(self, before, after):
        return list(json.loads(await self.patch(before, after) or "{}"))

    async def changes(self, before, after):
        old = await self.files(before)
        new = await self.files(after)
        paths = await self.changed_paths(before, after)
        return [FileChange(path, old.get(path), new.get(path)) for path in paths]

    async def diff(self, before, after):
        return (await self.patch(before, after)).decode()

    async def patch(self, before, after):
        return patch_between(self.git.files(before), self.git.files(after))

    async def apply(self, tree, patch):
        files = patched(self.git.files(tree), patch)
        return None if files is None else self.git.tree(files)

    carry = apply

    async def write(self, tree, files):
        texts = {path: content.decode() for path, content in files.items()}
        return self.git.tree(self.git.files(tree) | texts)

    async def overlay(self, tree, source, paths):
        kept = {path: text for path, text in self.git.files(tree).items() if path not in paths}
        taken = {path: text for path, text in self.git.files(source).items() if path in paths}
        return self.git.tree(kept | taken)

    async def merge_base(self, one, other):
        return self.git.merge_base(one, other)

    async def merge(self, ours, theirs):
        return self.git.merge(ours, theirs)

    async def subjects(self, commit, count):
        return ["Start"]

    async def log(self, tip, count, since=""):
        older = self.git.history(since) if since else []
        listed = []
        for id in self.git.history(tip):
            commit = self.git.commits[id]
            author = commit["author"]
            if id not in older:
                parents = tuple(commit["parents"])
                listed.append(CommitInfo(id, parents, author, author, commit["message"]))
        return listed[:count]

    async def stage(self, before, after):
        return Staged(after)

    async def left_out(self, tree):
        return []

    def for_pull_request(self, pr, origin):
        return self

    async def bundle(self, tree, file):
        raise AssertionError("The sandbox in memory reads trees directly.")
