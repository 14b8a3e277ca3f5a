"""What a clone stores, and what it gives to a sandbox."""

import random
import subprocess
from ipaddress import ip_network

import pytest

from app.git import history
from app.git.clone import Clone, Remote
from app.git.lfs import Pointer
from app.git.origin import NotFetched
from app.github.origin import anonymous_remote, web_address
from evals.simulator.github.bare import GIT_ENV, Bare, Entry
from pipeline.snapshot import Snapshot


def git(folder, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", *arguments]
    done = subprocess.run(command, cwd=folder, env=GIT_ENV, capture_output=True, check=True)
    return done.stdout.decode().strip()


@pytest.fixture
def origin(tmp_path):
    return Bare(tmp_path / "origin.git")


def commit(origin, files, branch="main", message="Edit"):
    parent = origin.tip(branch) or origin.tip("main")
    return origin.commit(branch, parent, files, "maintainer", message)


async def clone_of(origin, *commits):
    clone = Clone(origin.folder.with_name("clone.git"))
    await clone.fetch(Remote(str(origin.folder)), {id: id for id in commits})
    return clone


async def unpacked(clone, tree, folder):
    folder.mkdir()
    await clone.bundle(tree, folder / "bundle")
    subprocess.run(["tar", "-xf", "bundle"], cwd=folder, check=True)
    git(folder, "fsck", "--no-dangling")
    return folder


RULES = ["text", "-text", "text=auto", "eol=lf", "eol=crlf", "binary", "ident", "crlf", "!text"]
PATTERNS = ["*", "*.txt", "*.bat", "a.*", "docs/**", "/b.txt"]
PATHS = ["a.txt", "b.txt", "a.bat", "docs/a.txt", "docs/b c.bat", "docs/é.csv"]
PIECES = [b"line", b"\n", b"\n", b"\r\n", b"\r\n", b"\r\n", b"$Id: 1 $", b"\xe9", b"\r", b"\0"]


def random_rules(chance):
    lines = [f"{chance.choice(PATTERNS)} {' '.join(chance.sample(RULES, 2))}\n" for _ in range(3)]
    return "".join(lines).encode()


def random_files(chance):
    paths = chance.sample(PATHS, 4)
    return {path: b"".join(chance.choices(PIECES, k=chance.randint(0, 5))) for path in paths}


@pytest.mark.parametrize("seed", range(20))
async def test_blobs_are_stored_as_git_add_stores_them(origin, tmp_path, seed):
    chance = random.Random(seed)
    rules = {".gitattributes": random_rules(chance), "docs/.gitattributes": random_rules(chance)}
    old = random_files(chance) | rules  # Committed as they are, as if before the rules.
    new = {path: data for path, data in random_files(chance).items() if data != old.get(path)}
    before = commit(origin, old)
    clone = await clone_of(origin, before)

    staged = await clone.stage(before, await clone.write(before, new))

    git(tmp_path, "clone", "-q", origin.folder, "person")
    for path, content in new.items():
        (tmp_path / "person" / path).unlink(missing_ok=True)
        (tmp_path / "person" / path).write_bytes(content)
    git(tmp_path / "person", "add", "--", *new)
    assert staged.tree == git(tmp_path / "person", "write-tree")


async def test_a_file_with_a_working_tree_encoding_is_stored_as_utf8(origin):
    before = commit(origin, {".gitattributes": "*.ps1 working-tree-encoding=UTF-16\n"})
    clone = await clone_of(origin, before)
    written = {"wide.ps1": "é\n".encode("utf-16"), "as_stored.ps1": "é\n".encode()}

    staged = await clone.stage(before, await clone.write(before, written))

    assert await clone.read(staged.tree, written) == dict.fromkeys(written, "é\n".encode())


async def test_only_content_that_lfs_has_already_can_be_stored_under_a_filter(origin):
    rules = "*.bin filter=lfs -text\n*.key filter=git-crypt\n*.ipynb filter=nbstripout\n"
    pointer = Pointer.to(b"weights").as_blob()
    before = commit(origin, {".gitattributes": rules, "old.bin": pointer})
    clone = await clone_of(origin, before)
    written = {"copy.bin": b"weights", "new.bin": b"new", "a.key": b"plain", "a.ipynb": b"{}"}

    staged = await clone.stage(before, await clone.write(before, written))

    assert staged.refused == {"new.bin": "Git LFS", "a.key": "git-crypt"}
    assert await clone.read(staged.tree, ["copy.bin"]) == {"copy.bin": pointer}


async def test_links_are_followed_within_the_tree(origin):
    links = {
        "AGENTS.md": ".ai/rules.md",
        "docs/CLAUDE.md": "../AGENTS.md",
        ".claude/skills": "../.ai",
        "outside": "/etc/hostname",
        "loop": "loop",
    }
    entries = {path: Entry("120000", origin.blob(target)) for path, target in links.items()}
    head = commit(origin, {".ai/rules.md": "Rules"} | entries)

    files = await (await clone_of(origin, head)).files(head)

    paths = [".ai/rules.md", ".claude/skills/rules.md", "AGENTS.md", "docs/CLAUDE.md"]
    assert dict(files) == dict.fromkeys(paths, b"Rules")


async def test_a_name_that_is_not_utf8_is_text_and_keeps_its_bytes(origin):
    start = commit(origin, {"a": ""})
    row = f"100644 blob {origin.blob('x')}\t".encode() + b"caf\xe9.txt\n"
    head = origin.commit_tree(origin.git("mktree", stdin=row), [start], "maintainer", "Add")
    clone = await clone_of(origin, head)

    changed = await clone.changed_paths(start, head)

    assert changed == ["a", r"caf\xe9.txt"]
    assert await clone.overlay(start, head, changed) == origin.git("rev-parse", f"{head}^{{tree}}")


class NoOrigin:
    url = ""


async def test_a_sandbox_has_the_change_in_its_history_only_if_its_files_have_it(origin, tmp_path):
    fork = commit(origin, {"a": "old"}, message="Fork")
    head = commit(origin, {"a": "THE CHANGE"}, "topic", "Change")
    base = commit(origin, {"b": "base"}, message="Base")
    later = commit(origin, {"c": "LATER"}, message="Later")
    for name, tagged in {"v1": fork, "v2-rc": head, "v3": later}.items():
        origin.git("tag", name, tagged)
    pr = Snapshot(head, "", "topic", base, "main", later)
    clone = (await clone_of(origin, head, base, later)).for_pull_request(pr, NoOrigin())
    edited = await clone.write(fork, {"test": b""})
    merged, _ = await clone.merge(head, base)

    async def seen_from(tree):
        folder = await unpacked(clone, tree, tmp_path / tree)
        everything = subprocess.check_output(
            ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=folder
        )
        assert b"LATER" not in everything
        return git(folder, "tag").split(), b"THE CHANGE" in everything

    for tree in (fork, base, edited):
        assert await seen_from(tree) == (["v1"], False)
    for tree in (head, merged):
        assert await seen_from(tree) == (["v1", "v2-rc"], True)
    assert git(tmp_path / head, "diff", "--name-only", "main...") == "a"
    assert git(tmp_path / edited, "describe", "--tags").startswith("v1-1-g")


async def test_a_large_history_is_cut_and_still_names_its_release(origin, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "HISTORY_BYTES", 50_000)
    noise = random.Random(0)
    origin.git("tag", "v1.2", commit(origin, {"data": ""}))
    for _ in range(6):
        base = commit(origin, {"data": noise.randbytes(20_000)})
    head = commit(origin, {"a": "new"}, "topic")
    pr = Snapshot(head, "", "topic", base, "main", base)
    clone = (await clone_of(origin, head, base)).for_pull_request(pr, NoOrigin())

    folder = await unpacked(clone, head, tmp_path / "sandbox")

    assert git(folder, "rev-list", "--count", "HEAD") == "3"
    assert git(folder, "describe").startswith("v1.2-2-g")
    assert git(folder, "diff", "--name-only", "main...") == "a"


async def test_a_shallow_repository_can_be_fetched_and_bundled(origin, tmp_path):
    commit(origin, {"a": "1"})
    head = commit(origin, {"a": "2"})
    git(tmp_path, "clone", "-q", "--depth=1", origin.folder.as_uri(), "shallow")
    clone = Clone(tmp_path / "clone.git")
    await clone.fetch(Remote(str(tmp_path / "shallow")), {"head": head})

    folder = await unpacked(clone, head, tmp_path / "sandbox")

    assert git(folder, "log", "--format=%H") == head


GITHUB = "https://github.example/acme/calc.git"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("git@github.example:acme/lib.git", "https://github.example/acme/lib.git"),
        ("ssh://git@lab.example:22/a/b/c", "https://lab.example/a/b/c"),
        ("git://lab.example/lib", "https://lab.example/lib"),
    ],
)
def test_a_submodules_ssh_address_is_read_over_https(written, expected):
    assert web_address(written, GITHUB).geturl() == expected


@pytest.mark.parametrize(
    "written",
    ["/srv/lib.git", "file:///srv/lib", "ext::sh -c id", "https://a@lab.example/lib", "-u./x"],
)
def test_any_other_kind_of_address_is_refused(written):
    with pytest.raises(NotFetched, match="not a plain"):
        web_address(written, GITHUB)


async def test_a_private_address_needs_the_operators_leave():
    address = web_address("http://127.0.0.1:8000/lib", GITHUB)
    with pytest.raises(NotFetched, match="not public"):
        await anonymous_remote(address, ())

    remote = await anonymous_remote(address, [ip_network("127.0.0.1")])

    assert remote.authorization == ""
    assert dict(remote.settings)["http.followRedirects"] == "false"


async def test_an_answer_about_a_ref_is_not_kept_when_the_ref_moves(origin):
    first = commit(origin, {"a": "1"})
    clone = Clone(origin.folder)
    assert await clone.changed_paths(first, "main") == []

    second = commit(origin, {"b": "2"})

    assert await clone.changed_paths(first, "main") == ["b"]
    assert await clone.merge_base(first, second) == await clone.merge_base(first, second) == first
