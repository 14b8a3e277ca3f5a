"""`frankie agent`, as a process of its own."""

import asyncio
import json
import os
import pty
import re
import signal
from pathlib import Path

import git
import pytest

from evals.replies import BUILDER, edit, hand_off, run, write
from evals.simulator.model.script import call, opening, results, say
from evals.simulator.model.server import Turn
from evals.world import until
from tests import kit

pytestmark = pytest.mark.slow

DONE = call(BUILDER, summary="Added it.")
REVIEWER = "code_review_decide"


@pytest.fixture
def folder(tmp_path, simulator):
    simulator.script.usual[REVIEWER] = call(REVIEWER, outcome="approve", summary="Fine.")
    git.Repo.init(folder := tmp_path / "my repo")
    save(folder, {"calc.py": kit.FILES["calc.py"], ".gitignore": "secret\n", "secret": "x"})
    return folder


def save(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())


async def agent(simulator, folder, *arguments, **variables):
    return await kit.frankie(
        "agent", *arguments, env=simulator.environment(**variables), cwd=folder
    )


async def started(simulator, folder, *arguments, stdin=None):
    options = {
        "env": simulator.environment(),
        "cwd": folder,
        "stdin": stdin,
        "stdout": asyncio.subprocess.PIPE,
    }
    return await asyncio.create_subprocess_exec(kit.FRANKIE, "agent", *arguments, **options)


async def test_a_task_is_shown_as_it_goes_and_its_change_applied_around_the_persons_own(
    simulator, folder
):
    lines = "".join(f"{number}\r\n" for number in range(20))
    save(folder, {"notes.txt": lines, ".gitattributes": "* text=auto\n"})
    simulator.script.will(
        BUILDER,
        say("Planning.\x1b[2J")
        + call("todo_create", items=[{"content": "Add double"}])
        + run("ls"),
        write("calc.py", kit.CALC) + edit("notes.txt", "19", "nineteen"),
        lambda request: save(folder, {"notes.txt": "mine\r\n" + lines}) or DONE,
    )
    status, output, errors = await agent(simulator, folder, "Add double")
    assert (status, errors) == (0, "")
    assert re.search(
        r"(?s)Planning.\[2J\n.*○ Add double.*Added it.\nChanged: calc.py, notes.txt\n\[IDLE, \$0",
        output,
    )
    assert (
        "notes.txt" in simulator.model.exchanges[0].text
        and "secret" not in simulator.model.exchanges[1].text
    )
    assert (folder / "calc.py").read_text() == kit.CALC
    assert (folder / "notes.txt").read_bytes().decode() == "mine\r\n" + lines.replace(
        "19", "nineteen"
    )
    assert not (folder / ".git/index").exists()


async def test_a_change_that_collides_with_the_persons_is_kept_and_applied_once_it_fits(
    simulator, folder
):
    simulator.script.will(
        BUILDER,
        write("calc.py", kit.CALC) + write("new.py", ""),
        lambda request: save(folder, {"calc.py": "mine\n"}) or DONE,
        hand_off("Nothing more."),
    )
    status, output, _ = await agent(simulator, folder, "Add double", "--json")
    assert (status, (folder / "calc.py").read_text(), (folder / "new.py").exists()) == (
        1,
        "mine\n",
        False,
    )
    report = json.loads(output)
    assert "+def double" in Path(report["unapplied_patch"]).read_text()
    save(folder, {"calc.py": kit.FILES["calc.py"]})
    status, output, _ = await agent(simulator, folder, "--resume", report["id"], "Anything else?")
    assert (status, "[handed off" in output, (folder / "calc.py").read_text()) == (
        1,
        True,
        kit.CALC,
    )


async def test_ctrl_c_interrupts_and_the_run_goes_on_with_the_persons_edits(simulator, folder):
    hold = kit.Hold(DONE)
    simulator.script.will(BUILDER, write("a.py", "1\n"), hold, run("cat a.py; rm calc.py"))
    simulator.script.usual[BUILDER] = Turn()  # Empty replies, until it gives up.
    process = await started(simulator, folder, "Add double")
    await hold.reached.wait()
    process.send_signal(signal.SIGINT)
    assert (b"[SUSPENDED" in (await process.communicate())[0], process.returncode) == (True, 130)
    assert (folder / "a.py").read_text() == "1\n"
    save(folder, {"a.py": "2\n"})
    status, output, _ = await agent(simulator, folder, "--resume", "last", "Go on")
    assert (status, "[BLOCKED" in output, results(simulator.model.exchanges[-1].request)[:2]) == (
        1,
        True,
        "2\n",
    )
    assert ((folder / "a.py").read_text(), (folder / "calc.py").exists()) == ("2\n", False)


async def test_a_chat_at_a_keyboard_is_steered_and_a_skill_can_last_for_one_turn(simulator, folder):
    save(folder, {".agents/skills/terse/SKILL.md": "Be terse."})
    hold, asked = kit.Hold(call("whoami")), simulator.model.exchanges
    simulator.script.will(BUILDER, hold, say("Hello."), say("Goodbye."))
    keyboard, terminal = pty.openpty()
    process = await started(simulator, folder, stdin=terminal)
    os.write(keyboard, b"/skill add terse --once\nHi\n")
    await hold.reached.wait()
    os.write(keyboard, b"In French\n/skill list\n")
    await process.stdout.readuntil(b"Added: terse")
    hold.released.set()
    await process.stdout.readuntil(b"[IDLE")
    os.write(keyboard, b"Bye\n")
    await until(lambda: len(asked) == 3)
    os.write(keyboard, b"\x04")
    assert b"Goodbye." in (await process.communicate())[0]
    os.close(keyboard), os.close(terminal)
    assert "Be terse." in asked[0].text and "In French" in results(asked[1].request)
    assert results(asked[2].request) == "The skill terse no longer applies.\nBye"


async def test_the_recipe_manual_and_skill_in_the_docs_work_as_written(simulator, folder):
    page = (Path(__file__).parents[2] / "docs/engine.md").read_text()
    save(folder, files := dict(re.findall(r"(?ms)^`(\.frankie/\S+)`\n```\w+\n(.*?)^```", page)))
    simulator.script.will(BUILDER, call("how_do_i", question="change the schema"), DONE)
    assert (
        len(files),
        (await agent(simulator, folder, "--recipe", "migrate", "Add an email column"))[0],
    ) == (3, 0)
    assert all(
        text in simulator.model.exchanges[-1].text
        for text in ("be reversible", "upper case", "up and down")
    )
    assert "sql-style" in (await agent(simulator, folder, "--list", ANTHROPIC_API_KEY=""))[1]
    save(folder, {".frankie/manuals/x.md": "---\ntrigers: []\n---\n"})
    error = "frankie: .frankie/manuals/x.md: unknown key trigers (did you mean triggers?)\n"
    assert await agent(simulator, folder, "Anything") == (2, "", error)


async def test_500_turns_through_compactions_and_a_kill_keep_the_rules_and_the_cache(
    simulator, folder
):
    """The simulator fails any test in which it refused a request."""
    save(folder, {".frankie/recipes/coding.yaml": "extends: coding\ncompact_at: 25000"})
    turns, summaries = iter(range(1, 501)), []

    async def author(request):
        if REVIEWER in str(request["tools"]):
            return simulator.script.usual[REVIEWER]
        if "replaced by a summary" in results(request):
            summaries.append(request)
            return say(f"Summary {len(summaries)}.")
        if (turn := next(turns)) == 250:
            asyncio.get_running_loop().call_later(0.5, process.kill)
            return run("sleep 100")
        return (
            DONE if turn == 500 else run(f"echo {turn} >> log; git add log; seq {turn} {turn + 50}")
        )

    simulator.model.author = author
    process = await started(simulator, folder, "Count", "--json")
    assert await process.wait() == -signal.SIGKILL
    assert (await agent(simulator, folder, "--resume", "last", "Go on"))[0] == 0
    assert (folder / "log").read_text().split() == [
        str(turn) for turn in range(1, 500) if turn != 250
    ]
    exchanges = simulator.model.exchanges
    assert len(summaries) >= 3 and f"Summary {len(summaries)}." in opening(exchanges[-2].request)
    read = sum(exchange.usage["cache_read_input_tokens"] for exchange in exchanges)
    share = read / sum(sum(exchange.usage.values()) for exchange in exchanges)
    print(
        f"{len(exchanges)} requests, {len(summaries)} compactions, "
        f"{share:.1%} of input read from the cache"
    )
    assert share >= 0.9


async def test_the_last_run_is_the_one_last_used_and_not_the_one_last_begun(simulator, folder):
    simulator.script.usual[BUILDER] = say("Hello.")

    async def id_of(*arguments):
        return json.loads((await agent(simulator, folder, "--json", *arguments, "Hi"))[1])["id"]

    first, second = await id_of(), await id_of()
    await id_of("--resume", first)

    assert await id_of("--resume", "last") == first != second


async def test_set_up_runs_again_when_a_file_that_it_reads_has_changed(simulator, folder):
    save(folder, {".frankie/config.yml": "setup: sh prepare.sh\n"})
    for word in ("first", "second"):
        save(folder, {"prepare.sh": f"echo {word} > product\n"})
        simulator.script.will(BUILDER, run("cat product"), say("Seen."))
        await agent(simulator, folder, "Look")
        assert results(simulator.model.exchanges[-1].request) == word


async def test_a_set_up_that_fails_is_tried_once_in_a_chat(simulator, folder):
    save(folder, {".frankie/config.yml": "setup: exit 3\n"})
    simulator.script.will(BUILDER, say("One."), say("Two."))
    process = await started(simulator, folder, stdin=asyncio.subprocess.PIPE)
    output, _ = await process.communicate(b"Hi\nAgain\n")
    assert (output.count(b"Set-up failed"), b"Two." in output) == (1, True)
