"""Git is shown only the paths that were touched, yet makes the patch that it would from all."""

import random
from hashlib import sha1

import pytest

from app.sandbox.executor.watch import ANYTHING, Watch
from pipeline.ports.sandbox import LOST
from tests.app.sandbox.bench import sandbox, workbench

FILES = {".gitignore": "out/\n*.log\n", "a": "a\n", "d/a": "b\n", "d/e/a": "c\n", "odd *[é]": "d\n"}
PATHS = [
    "a",
    "b",
    "d",
    "d/a",
    "d/e",
    "d/e/a",
    "n",
    "n/a",
    "n/m/a",
    "out",
    "out/a",
    "logs/x.log",
    "logs/a",
    "odd *[é]",
]
COMMANDS = [
    *(
        "echo $RANDOM >> {0}",
        "echo $RANDOM >> {0}",
        "sed -i s/^/x/ {0}",
        "truncate -s 0 {0}",
        "touch {0}",
        "true",
    ),
    *(
        "chmod +x {0}",
        "rm -r {0}",
        "mv {0} {1}",
        "cp -r {0} {1}",
        "ln -s {0} {1}",
        "mkdir -p $(dirname {0})",
    ),
    *(
        "git add -f {0}",
        "git add -A",
        "git rm -r --cached {0}",
        "git checkout -- {0}",
        "git status",
        "git stash",
    ),
    *("git commit -am x", "echo {0} > .gitignore"),
    """python3 -c 'import mmap, sys; f = open(sys.argv[1], "r+"); """
    """mmap.mmap(f.fileno(), 0)[0] = 33' {0}""",
]
WHOLE = (
    "git -c core.quotePath=false diff-index -p --binary --full-index "
    "$(git rev-list --max-parents=0 HEAD) | sha1sum"
)


@pytest.mark.parametrize("seed", range(4))
async def test_the_patch_follows_whatever_is_done_to_the_tree(tmp_path, seed):
    chance = random.Random(seed)
    done = []
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        for _ in range(120):
            paths = chance.sample(PATHS, 2)
            if chance.random() < 0.2:
                done.append(f"write {paths[0]}")
                await box.call("write", path=paths[0], content=f"{chance.random()}\n")
            else:
                done.append(chance.choice(COMMANDS).format(*(f"'{path}'" for path in paths)))
                await box.call("shell", command=done[-1], seconds=60)
            kept = sha1(box.patch).hexdigest()

            assert (await box.call("shell", command=WHOLE, seconds=60))["output"][:40] == kept, done


async def test_each_file_that_is_left_out_is_named_once(tmp_path):
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        commands = ["mkdir n", "touch n/a", "touch n/b", "touch d/new x.log", "echo >> d/new"]
        said = [
            (await box.call("shell", command=command, seconds=60))["output"] for command in commands
        ]

    assert [text.rpartition(": ")[2] for text in said] == ["", "n/a]", "n/b]", "d/new]", ""]


async def test_a_change_of_more_files_than_the_kernel_can_list_is_whole(tmp_path):
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        await box.call("shell", command="true", seconds=60)
        await box.call(
            "shell",
            command="for n in $(seq 20000); do : > x.log; : > y.log; done; rm d/a",
            seconds=200,
        )

        assert b"deleted file" in box.patch


def test_a_watch_that_the_kernel_refuses_says_that_anything_may_have_changed(tmp_path):
    watch = Watch(bytes(tmp_path))
    watch.add([b"", b"missing/"])

    assert watch.changed() == watch.changed() == {ANYTHING}


async def shell(box, command):
    return (await box.call("shell", command=command, seconds=60)).get("output")


@pytest.mark.parametrize(
    ("before", "path"), [("rm -r d", "d"), ("git init -q n", "n/a"), ("rm a; mkdir a", "a/b")]
)
async def test_a_written_file_is_in_the_patch_whatever_stood_there(tmp_path, before, path):
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        await shell(box, before)

        assert (await box.call("write", path=path, content="new\n"))["output"] == f"Wrote {path}."
        assert f"+++ b/{path}\n@@ -0,0 +1 @@\n+new".encode() in box.patch


@pytest.mark.parametrize(
    ("before", "command", "named"),
    [
        (["mkdir n; touch n/a", "git add n"], "touch n/b", "n/b]"),
        (["touch b", "rm b"], "touch b", "b]"),
        (["mkdir n; touch n/x.log"], "touch n/a", "n/a]"),
        ([], "touch f{10..39}", "f29 and 10 more]"),
        ([], r"touch $'caf\xe9'", "caf\ufffd]"),
    ],
)
async def test_no_file_is_left_out_without_a_word(tmp_path, before, command, named):
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        for earlier in before:
            await shell(box, earlier)

        assert (await shell(box, command)).endswith(named)


async def test_a_sandbox_whose_git_folder_is_removed_is_put_back(tmp_path):
    async with workbench(tmp_path, FILES) as (bench, head), sandbox(bench, head) as box:
        await shell(box, "echo first >> a")

        assert await box.call("shell", command="rm -rf .git", seconds=60) == {"error": LOST}
        await shell(box, "echo second >> a")
        assert b"+first\n+second\n" in box.patch


async def test_a_change_to_a_product_of_set_up_can_be_laid_out_again(tmp_path):
    async with (
        workbench(tmp_path, FILES, setup=["echo old > lock; touch '[id].js'"]) as (bench, head),
        sandbox(bench, head, await bench.environment(head)) as box,
    ):
        await shell(box, "echo new > lock; git add -f lock; rm a; git add -A")
        await box.aclose()

        assert await shell(box, "cat lock; git status -s") == "new\nD  a\nA  lock"
