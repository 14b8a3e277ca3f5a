"""A sandbox has the tree as CI has it, and the history behind it."""

from evals.replies import BUILDER, FEEDBACK, GATE, finish, question, run, triage
from evals.simulator.github.bare import Entry
from evals.simulator.model.script import call, opening, results
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, CALC, READY, REWORD, SPEC, asked, sticky

NEEDS_EVERYTHING = """import pathlib, subprocess, unittest


class CheckoutTest(unittest.TestCase):
    def test_checkout(self):
        self.assertEqual(pathlib.Path("lib/inner/rate").read_text(), "12")
        self.assertEqual(pathlib.Path("weights.bin").read_bytes(), b"\\0weights")
        self.assertEqual(pathlib.Path("go [1].bat").read_bytes(), b"go\\r\\n")
        self.assertRegex(subprocess.getoutput("git describe --tags --dirty"), r"^v1.2(-.*g\\w+)?$")
"""


def submodules(**modules):
    """Each is given as its address and its commit."""
    sections = [
        f'[submodule "{path}"]\npath={path}\nurl={url}\n' for path, (url, _) in modules.items()
    ]
    links = {path: Entry("160000", commit) for path, (_, commit) in modules.items()}
    return {".gitmodules": "".join(sections)} | links


async def test_submodules_lfs_files_line_ends_and_tags_are_there_and_stay_out_of_the_change(
    world, repo
):
    inner = world.github.create_repo("someone/inner", {"rate": "12"})
    inner.private = False
    inner.installed = False
    inner_link = submodules(inner=(f"{world.github.url}/someone/inner", inner.bare.tip("main")))
    lib = world.github.create_repo("acme/lib", inner_link)
    files = submodules(lib=("../lib.git", lib.bare.tip("main"))) | {
        ".gitattributes": "*.bin filter=lfs -text\n*.bat text eol=crlf\n",
        "weights.bin": repo.store_in_lfs(b"\0weights"),
        "go [1].bat": "go\n",
        "tests/test_checkout.py": NEEDS_EVERYTHING,
        ".frankie/config.yml": "setup: git submodule update --init && ls lib/inner/rate",
    }
    repo.bare.git("tag", "v1.2", repo.push("main", files))
    repo.ci.jobs = {"test": "true"}
    pr = repo.open_pr(SPEC)
    start = pr.head
    copy = run("cp weights.bin copy.bin; touch weights.bin *.bat; git add copy.bin")
    world.script.will(BUILDER, ADD_DOUBLE + copy, finish())
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    [tests] = (await world.run_of(pr)).verification.checks
    assert (tests.status, tests.tests_passed) == ("passed", 3)
    changed = repo.bare.git("diff", "--name-only", start, pr.head).split()
    assert changed == ["calc.py", "copy.bin", "tests/test_double.py"]
    assert pr.read("copy.bin") == files["weights.bin"]
    assert "Could not be read" not in sticky(pr)


async def test_a_submodule_that_may_not_be_fetched_stays_empty_and_is_named(world, repo):
    secret = world.github.create_repo("acme/secret", {"plans": "TOP SECRET"})
    del secret.roles["reader"]
    shared = world.github.create_repo("acme/shared", {"plans": "NAMED BY THE PR"})
    hidden = {"secret": ("../secret.git", secret.bare.tip("main"))}
    lfs = {".gitattributes": "*.bin filter=lfs\n", "lost.bin": secret.store_in_lfs(b"x")}
    repo.push("main", submodules(**hidden) | lfs)
    added = submodules(**hidden, shared=("../shared.git", shared.bare.tip("main")))
    pr = repo.open_pr(SPEC, files=added)
    reads = call("file_read", path="secret/plans") + call("file_read", path="shared/plans")
    world.script.will(GATE, reads, question("Where are the plans?"))
    pr.label(TRIGGER)
    await world.settle()

    assert results(asked(world, GATE)[-1].request).count("is not a file") == 2
    assert "secret is empty: not all who can read this repository" in sticky(pr)
    assert "shared is empty: the default branch gives no address" in sticky(pr)
    assert "Only LFS pointers stand for lost.bin" in sticky(pr)


async def test_after_a_takeover_triage_and_the_builder_are_shown_what_happened(world, repo, pr):
    world.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
    pr.label(TRIGGER)
    await world.settle()
    note = (await world.run_of(pr)).work.notes[-1]
    pr.push({"calc.py": "# Sums.\n" + CALC})
    world.script.will(FEEDBACK, triage("fix"))
    look = run("git log --format=%s; git blame -s calc.py; git diff --stat main...")
    world.script.will(BUILDER, look, REWORD, finish())
    pr.comment("/frankie put the number last")
    await world.settle()

    triaged = opening(asked(world, FEEDBACK)[-1].request)
    assert "+    return 2 * n" in triaged
    assert note in triaged
    first, second, _ = asked(world, BUILDER)[-3:]
    theirs = opening(first.request).partition("<their_commits>")[2]
    assert "+# Sums." in theirs
    assert "+def double" not in theirs
    shown = results(second.request)
    assert "Add double" in shown
    assert f"{pr.bot_commits[0][:7]}" in shown
    assert "tests/test_double.py |" in shown
    assert pr.labels == {READY}
