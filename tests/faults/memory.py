"""Git and the sandbox, in memory. A tree is a dict, and a patch lists each changed file before and after."""

import asyncio
import hashlib
import json

from app.git.plumbing import GitError
from guardrails.verdict import FileChange


def digest(thing):
    return hashlib.sha1(repr(thing).encode()).hexdigest()


def patch_between(old, new):
    changes = {path: [old.get(path), new.get(path)] for path in sorted(old | new) if old.get(path) != new.get(path)}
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


class MemoryGit:
    """What the simulated GitHub asks of a bare repository."""

    def __init__(self):
        self.trees, self.commits, self.branches = {}, {}, {}

    def tree(self, files):
        self.trees[id := digest(sorted(files.items()))] = files
        return id

    def files(self, id):
        return self.trees[self.commits[id]["tree"] if id in self.commits else id]

    def make(self, tree, parents, author, message):
        commit = {"tree": tree, "parents": parents, "author": author, "message": message}
        self.commits[id := digest(commit)] = commit
        return id

    def history(self, commit):
        return [commit, *(older for parent in self.commits[commit]["parents"] for older in self.history(parent))]

    def tip(self, branch):
        return self.branches.get(branch)

    def read(self, commit, path):
        return self.files(commit).get(path)

    def commit(self, branch, parent, files, author, message):
        tree = self.tree((self.files(parent) if parent else {}) | files)
        self.branches[branch] = self.make(tree, [parent] if parent else [], f"{author}@example.invalid", message)
        return self.branches[branch]

    def merged_tree(self, base, head):
        return self.commits[head]["tree"]

    def git(self, *arguments):
        assert arguments[:3] == ("show", "-s", "--format=%T %ae %ce")
        return "{tree} {author} {author}".format(**self.commits[arguments[3]])


class MemoryClone:
    """The repository port, with `fetch` and `push` for the GitHub adapter."""

    def __init__(self, repo):
        self.repo, self.git = repo, repo.bare

    async def fetch(self, remote, commits):
        await asyncio.sleep(0.5)

    async def push(self, remote, branch, candidate, approved, author):
        await asyncio.sleep(0.5)
        commit = self.git.make(approved.tree, [candidate.parent], author[1], (candidate.message, candidate.at))
        if self.git.tip(branch) not in (candidate.parent, commit):
            raise GitError("stale info")
        self.git.branches[branch] = commit
        self.repo.notice_pushes(self.repo.github.bot)
        return commit

    async def files(self, tree):
        return {path: text.encode() for path, text in self.git.files(tree).items()}

    async def blobs(self, tree):
        return {path: digest(text) for path, text in self.git.files(tree).items()}

    async def changed_paths(self, before, after):
        return list(json.loads(await self.patch(before, after) or "{}"))

    async def changes(self, before, after):
        old, new = await self.files(before), await self.files(after)
        return [FileChange(path, old.get(path), new.get(path)) for path in await self.changed_paths(before, after)]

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
        return self.git.tree(kept | {path: text for path, text in self.git.files(source).items() if path in paths})

    async def merge_base(self, one, other):
        return next(commit for commit in self.git.history(one) if commit in self.git.history(other))

    async def subjects(self, commit, count):
        return ["Start"]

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
    """Its check fails while any file says BROKEN."""

    def __init__(self, host, tree, patch):
        self.host, self.tree, self.patch = host, tree, patch

    async def call(self, operation, **arguments):
        files = patched(start := self.host.git.files(self.tree), self.patch)
        if operation == "write":
            self.patch = patch_between(start, files | {arguments["path"]: arguments["content"]})
            return {"output": "Written."}
        await asyncio.sleep(self.host.seconds())
        broken = any("BROKEN" in text for text in files.values())
        output = f"{'not ' * broken}ok 1 - adds\n" + "error: BROKEN" * broken
        return {"exit": int(broken), "output": output, "stopped": "", "reports": {}, "root": "/"}

    async def aclose(self):
        pass
