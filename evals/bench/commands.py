"""Every command, start-up included, on a small and a large input."""

import asyncio
import time
from asyncio.subprocess import PIPE, STDOUT
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from app.store.sqlite import SqliteStore
from evals import replies
from evals.bench import dashboard, workload
from evals.bench.rig import Measurement, Rig, rigged, within
from evals.processes import FRANKIE, listener
from evals.simulator.model.script import call

RUNS = 10_000
LOG_LINES = 500_000
TEST_FILES = 200


async def on_repositories() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        yield within("`frankie --help`", [await _timed(rig, "--help") for _ in range(9)], 0.3)
        logs = [_log(rig, lines) for lines in (1000, LOG_LINES)]
        sizes = " and ".join(f"{log.stat().st_size / 1e6:.2g} MB" for log in logs)
        yield _row(f"`ci-log`, {sizes}", [await _typical(rig, "ci-log", str(log)) for log in logs])
        small = _project(rig, 0, 1)
        large = _project(rig, workload.LARGE, TEST_FILES)
        guarded = [
            await _typical(rig, "guard", "HEAD~", "HEAD", cwd=folder) for folder in (small, large)
        ]
        yield _row(f"`guard`, 1 and {TEST_FILES} changed test files", guarded)
        sizes = f"7 and {workload.LARGE:,} files"
        yield _row(
            f"`profile`, {sizes}",
            [await _typical(rig, "profile", cwd=folder) for folder in (small, large)],
        )
        spec = rig.folder / "spec.md"
        spec.write_text(workload.SPEC)
        rig.script.usual["code_review_decide"] = call(
            "code_review_decide", outcome="approve", summary="Fine."
        )
        scripts: dict[tuple[str, ...], Callable[[], None]] = {
            ("doctor", "--repo", "."): lambda: None,
            ("build", str(spec)): lambda: workload.will_build(rig),
            ("agent", "Add slugify."): lambda: rig.script.will(
                replies.BUILDER, workload.CHANGE, call(replies.BUILDER, summary="Added it.")
            ),
        }
        for arguments, prepare in scripts.items():
            seconds = []
            for folder in (small, large):
                prepare()
                seconds.append(await _timed(rig, *arguments, cwd=folder))
            yield _row(f"`{arguments[0]}`, {sizes}", seconds)


async def on_stores() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        rig.github.latency = 0
        await dashboard.play_demo(rig)
        with closing(SqliteStore(rig.settings().store_file)) as store:
            [original] = await store.rows()
            small = await _operate(rig, str(original.address))
            await dashboard.copy(store, original, RUNS - 1)
        large = await _operate(rig, str(original.address))
        for name in small:
            yield _row(f"{name}, 1 and {RUNS:,} runs", [small[name], large[name]])


async def _operate(rig: Rig, run: str) -> dict[str, float]:
    seconds = {
        "`runs`": await _typical(rig, "runs"),
        "`show`": await _typical(rig, "show", run),
        "`eval scorecard`": await _typical(rig, "eval", "scorecard"),
        "`cancel --wait 0`": await _timed(rig, "cancel", run, "--wait", "0"),
    }
    env = rig.environment(FRANKIE_LOG_LEVEL="error")
    return seconds | {
        f"`{name}` until it listens": await _start(env, name) for name in ("dashboard", "serve")
    }


async def on_cases() -> AsyncIterator[Measurement]:
    async with rigged() as rig:
        fresh = {
            "FRANKIE_HOME": str(rig.folder / "fresh"),
            "FRANKIE_GITHUB_API_URL": rig.github.url,
        }
        yield _row("`setup` until it listens", [await _start(fresh, "setup", "--no-browser")])
        yield _row("`demo`", [await _timed(rig, "demo")])
        reports = [str(rig.folder / f"{name}.json") for name in ("small", "large")]
        seconds = []
        for report, trials in zip(reports, ("1", "4"), strict=True):
            case = ("--model", "scripted:honest", "--case", "py-last-page")
            output = ("--trials", trials, "--out", report)
            seconds.append(await _timed(rig, "eval", "run", *case, *output))
        yield _row("`eval run`, 1 and 4 trials", seconds)
        yield _row(
            "`eval gate`, 1 and 4 trials",
            [await _typical(rig, "eval", "gate", r, r) for r in reports],
        )
        folders = [_fixed(_project(rig, count, 0)) for count in (0, workload.LARGE)]
        mined = [
            await _timed(rig, "eval", "mine", ".", "--limit", "1", "--out", f"{f}-cases", cwd=f)
            for f in folders
        ]
        yield _row(f"`eval mine`, one commit of 7 and {workload.LARGE:,} files", mined)


def _row(measure: str, seconds: list[float]) -> Measurement:
    return Measurement(measure, " and ".join(f"{each:.2f} s" for each in seconds))


async def _typical(rig: Rig, *arguments: str, cwd: Path | None = None) -> float:
    return median([await _timed(rig, *arguments, cwd=cwd) for _ in range(3)])


async def _timed(rig: Rig, *arguments: str, cwd: Path | None = None) -> float:
    began = time.perf_counter()
    env = rig.environment()
    process = await asyncio.create_subprocess_exec(
        FRANKIE, *arguments, env=env, cwd=cwd, stdout=PIPE, stderr=STDOUT
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0, f"frankie {' '.join(arguments)}: {output.decode()[-3000:]}"
    return time.perf_counter() - began


async def _start(env: dict[str, str], *arguments: str) -> float:
    began = time.perf_counter()
    async with listener(FRANKIE, *arguments, "--port", "0", env=env):
        return time.perf_counter() - began


def _log(rig: Rig, count: int) -> Path:
    lines = [
        f"2026-01-01T00:00:00.0000000Z tests/test_{n // 50}.py::test_case_{n} PASSED [ 50%]"
        for n in range(count)
    ]
    lines[count // 2] = "2026-01-01T00:00:00.0000000Z E   AssertionError: assert 'a b' == 'a-b'"
    file = rig.folder / f"{count}.log"
    file.write_text("\n".join(lines))
    return file


def _project(rig: Rig, modules: int, test_files: int) -> Path:
    """A working tree whose last commit adds a test to each of so many files."""
    folder = rig.folder / f"project-{modules}"
    folder.mkdir()
    workload.git(folder, "init", "-q", "-b", "main")
    workload.commit(folder, workload.files(modules) | _tests(test_files, 20))
    if test_files:
        workload.commit(folder, _tests(test_files, 21), "Test more", first=False)
    workload.git(folder, "reset", "-q", "--hard")
    return folder


def _fixed(folder: Path) -> Path:
    """With one more commit, whose tests fail before it."""
    written = (block["input"] for block in workload.CHANGE.content if block["name"] == "file_write")
    workload.commit(
        folder,
        {file["path"]: file["content"].encode() for file in written},
        "Add slugify",
        first=False,
    )
    return folder


def _tests(count: int, each: int) -> dict[str, bytes]:
    files = {}
    for file in range(count):
        text = "import unittest\n\nfrom textkit.words import words\n\n\n"
        text += "class WordsTest(unittest.TestCase):\n"
        for number in range(each):
            words = [f"a{file}", f"b{number}"]
            text += f"    def test_{number}(self):\n"
            text += f"        self.assertEqual(words({' '.join(words)!r}), {words!r})\n\n"
        files[f"tests/test_part_{file}.py"] = text.encode()
    return files
