"""Which lockfiles a change puts in doubt, and what is undone in a resolved one."""

import json

import pytest

from guardrails.ci.tree import RepoTree
from pipeline.environment.lock_cleanup import MirrorLeak, cleaned
from pipeline.environment.lockfiles import (
    Lockfile,
    lockfiles_in_doubt,
    mentions,
    unchecked_lockfiles,
)
from pipeline.profile.detect import is_manifest

OWN = "https://own.test"
MIRROR = "https://mirror.test"
UV = Lockfile("uv.lock", "uv")
NPM = Lockfile("package-lock.json", "npm")

REPO = {
    "pyproject.toml": "[project]\ndependencies = []\n",
    "uv.lock": "",
    "web/package.json": "{}",
    "web/pnpm-lock.yaml": "",
    "web/packages/ui/package.json": "{}",
    "tests/fixtures/a/poetry.lock": "",
}


@pytest.mark.parametrize(
    ("path", "content", "in_doubt"),
    [
        ("pyproject.toml", "[project]\ndependencies = ['six']\n", ["uv.lock"]),
        ("pyproject.toml", "[project]\ndependencies = []\n[tool.ruff]\nfix = true\n", []),
        ("uv.lock", "edited", ["uv.lock"]),
        ("web/packages/ui/package.json", '{"dependencies": {"a": "1"}}', ["web/pnpm-lock.yaml"]),
        ("web/package.json", '{"scripts": {"dev": "vite"}}', []),
        ("tests/fixtures/a/poetry.lock", "edited", []),
    ],
)
def test_only_a_change_to_what_a_lockfile_rests_on_puts_it_in_doubt(path, content, in_doubt):
    before, after = (
        RepoTree({name: text.encode() for name, text in files.items()})
        for files in (REPO, REPO | {path: content})
    )
    assert [one.path for one in lockfiles_in_doubt(before, after, [path])] == in_doubt


def test_a_name_is_found_whole_and_as_python_spells_it():
    assert mentions('name = "typing-extensions"', "Typing_Extensions")
    assert not mentions('name = "typing-extensions"', "typing")


def uv_lock(index, *urls, extra=""):
    files = [f'    {{ url = "{url}", hash = "sha256:0"{extra} }},\n' for url in urls]
    return f'source = {{ registry = "{index}" }}\nwheels = [\n{"".join(files)}]\n'.encode()


def test_uvs_old_lines_stay_and_a_new_file_moves_to_their_host():
    old = uv_lock(f"{OWN}/simple", "https://files.test/p/aa/a.whl", extra=", size = 1")
    new = uv_lock(f"{MIRROR}/x/simple", f"{MIRROR}/x/p/aa/a.whl", f"{MIRROR}/x/p/bb/b.whl")
    added = b'    { url = "https://files.test/p/bb/b.whl", hash = "sha256:0" },\n]'
    assert cleaned(UV, old, new, [MIRROR]) == old.replace(b"]", added)


def test_wheels_that_another_uv_would_prune_stay():
    old = uv_lock(OWN, f"{OWN}/a-x86_64.whl", f"{OWN}/a-s390x.whl")
    assert cleaned(UV, old, uv_lock(OWN, f"{OWN}/a-x86_64.whl"), []) == old


def test_a_mirror_whose_paths_cannot_be_mapped_back_is_refused():
    old = uv_lock(f"{OWN}/simple", "https://files.test/p/aa/a.whl")
    new = uv_lock(f"{MIRROR}/simple", f"{MIRROR}/f/123/a.whl", f"{MIRROR}/f/456/b.whl")
    with pytest.raises(MirrorLeak):
        cleaned(UV, old, new, [MIRROR])


def npm_lock(**entries):
    packages = {f"node_modules/{name}": entry for name, entry in entries.items()}
    return (json.dumps({"packages": packages}, indent=4) + "\n").encode()


def entry(registry, name, **more):
    address = f"{registry}/{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
    return {"version": "1.0.0", "resolved": address, "integrity": "sha512-0", **more}


def test_npms_old_entries_stay_unless_a_package_has_moved_between_groups():
    old = npm_lock(a=entry(OWN, "a", libc=["musl"]), b=entry(OWN, "b", dev=True))
    new = npm_lock(a=entry(OWN, "a", peer=True), b=entry(OWN, "b"))
    assert cleaned(NPM, old, new, []) == npm_lock(
        a=entry(OWN, "a", libc=["musl"]), b=entry(OWN, "b")
    )


def test_a_new_tarball_gets_the_registry_that_its_scope_has():
    private = "https://private.test/npm"
    kept = {"a": entry(OWN, "a"), "@acme/a": entry(private, "@acme/a")}
    added = {name: entry(f"{MIRROR}/npm", name) for name in ("@acme/b", "@other/b")}
    expected = {"@acme/b": entry(private, "@acme/b"), "@other/b": entry(OWN, "@other/b")}
    resolved = cleaned(NPM, npm_lock(**kept), npm_lock(**kept | added), [MIRROR])
    assert resolved == npm_lock(**kept | expected)


def test_a_lockfile_keeps_its_line_ends():
    assert cleaned(UV, b"a\r\n", b"a\nb\n", []) == b"a\r\nb\r\n"


@pytest.mark.parametrize(
    ("changed", "unchecked"),
    [
        ("crates/core/Cargo.toml", ["Cargo.lock"]),
        ("api/go.mod", ["api/go.sum"]),
        ("shop.gemspec", ["Gemfile.lock"]),
        ("requirements.in", ["requirements.txt"]),
        ("tools/go.mod", []),
        ("tests/fixtures/Cargo.toml", []),
    ],
)
def test_a_lockfile_that_cannot_be_resolved_is_named_when_its_manifest_changes(changed, unchecked):
    paths = ["Cargo.lock", "api/go.sum", "Gemfile.lock", "requirements.txt", changed]

    assert is_manifest(changed)
    assert unchecked_lockfiles(RepoTree(dict.fromkeys(paths, b"")), [changed]) == unchecked
