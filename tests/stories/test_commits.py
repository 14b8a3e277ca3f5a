"""The commit is the one that a careful person would make."""

from evals.replies import BUILDER, edit, finish, hand_off, run, write
from evals.simulator.github.bare import Entry
from evals.simulator.model.script import call, opening, results
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, NEEDS_HUMAN, READY, SPEC, asked, sticky


def message_of(pr):
    return pr.repo.bare.git("show", "-s", "--format=%B", pr.head)


def in_conflict(repo):
    """A pull request with a binary file, a submodule and a deleted file in conflict."""
    repo.push("main", {"logo": b"\0first", "lib": Entry("160000", "1" * 40), "old": "a\n"})
    ours = {"logo": b"\0ours", "lib": Entry("160000", "2" * 40), "old": "b\n"}
    pr = repo.open_pr(SPEC, files=ours)
    repo.push("main", {"logo": b"\0theirs", "lib": Entry("160000", "3" * 40), "old": None})
    return pr


async def test_the_builder_sees_both_sides_of_an_unmarked_conflict_and_chooses_on_the_record(
    world, repo
):
    pr = in_conflict(repo)
    choices = call("conflict_choose", path="lib", keep="base", reason="It is newer.")
    choices += call("conflict_choose", path="old", keep="pull request", reason="Still used.")
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(BUILDER, run("git show HEAD^2:logo >> logo") + choices, finish())
    pr.label(TRIGGER)
    await world.settle()

    assert repo.bare.git("rev-parse", f"{pr.head}:lib") == "3" * 40
    assert (pr.read("logo"), pr.read("old")) == ("\0ours\0theirs", "b\n")
    assert message_of(pr).split("\n")[2:] == [
        "Conflict in lib: kept the base's side and dropped the other. It is newer.",
        "Conflict in logo: differs from both sides.",
        "Conflict in old: kept the pull request's side and dropped the other. Still used.",
    ]
    assert "Conflict in old: kept the pull request's side" in sticky(pr)
    assert pr.labels == {READY}


async def test_an_unmarked_conflict_that_nobody_decides_stops_for_a_person(world, repo):
    pr = in_conflict(repo)
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(BUILDER, finish())
    pr.label(TRIGGER)
    await world.settle()

    assert "changed lib, logo, old, in ways that git cannot merge" in sticky(pr)
    assert (len(pr.bot_commits), pr.labels) == (1, {NEEDS_HUMAN})


async def test_a_commit_follows_the_repositorys_attributes_and_sign_offs(world, repo):
    rules = {".gitattributes": "*.csv text\n", "AGENTS.md": "Run `tests/gone.py` first."}
    for _ in range(2):
        repo.push("main", rules, message="Edit\n\nSigned-off-by: A <a@example.com>")
    latin_1 = "commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\n"
    latin_1 += f"from {repo.bare.tip('main')}\n"
    repo.bare.git("fast-import", stdin=latin_1.encode() + b"M 644 inline caf\xe9.txt\ndata 0\n")
    pr = repo.open_pr(SPEC)
    message = "Add double for @types/node\n\nCo-authored-by: B <b@example.com>"
    world.script.will(BUILDER, ADD_DOUBLE + write("a.csv", "1\r\n2\r\n"), finish(message))
    pr.label(TRIGGER)
    await world.settle()

    author = repo.bare.git("show", "-s", "--format=%an <%ae>", pr.head)
    assert message_of(pr) == f"Add double for @types/node\n\nSigned-off-by: {author}"
    assert pr.read("a.csv") == "1\n2\n"
    brief = opening(asked(world, BUILDER)[0].request)
    assert "AGENTS.md:1 names `tests/gone.py`" in brief.partition("out of date")[2]
    assert pr.labels == {READY}


async def test_a_change_that_would_damage_a_file_is_refused(world, repo):
    japanese = "# 在庫\ntitle=stock\n".encode("shift_jis")
    repo.push("main", {".gitattributes": "*.bin filter=lfs\n", "ja.properties": japanese})
    pr = repo.open_pr(SPEC)
    world.script.will(
        BUILDER,
        edit("ja.properties", "stock", "在庫") + write("a.bin", "raw"),
        finish(),
        run("git rm -qf a.bin; echo 'b=倍' >> ja.properties"),
        finish(),
        hand_off("I need LFS."),
    )
    pr.label(TRIGGER)
    await world.settle()

    told = [results(exchange.request) for exchange in asked(world, BUILDER)]
    assert "ja.properties is not UTF-8" in told[1]
    assert "a.bin (Git LFS)" in told[2]
    assert "the change puts UTF-8 in them: ja.properties" in told[4]
    assert (pr.bot_commits, pr.labels) == ([], {NEEDS_HUMAN})
