"""The whole spec is read, as its author saw it, and what cannot be read is named."""

import asyncio
from contextlib import suppress

from app.git.plumbing import GitProcess
from evals.replies import GATE, question
from evals.simulator.github.bare import Entry
from pipeline.run import TRIGGER
from tests.kit import NEEDS_HUMAN, SPEC, SPEC_INCOMPLETE, asked, sticky


async def spec_as_reviewed(world, pr):
    world.script.will(GATE, question("Which?"))
    pr.label(TRIGGER)
    await world.settle()
    assert pr.labels == {SPEC_INCOMPLETE}
    return asked(world, GATE)[-1].text


async def test_an_issue_and_its_writers_comments_are_read_for_any_base(world, repo):
    repo.push("develop", {"NOTES": "next\n"})
    number = repo.open_issue("Escape <!-- in titles", SPEC)
    repo.comment_on_issue(number, "Round halves up.")
    repo.comment_on_issue(number, "Add a miner too.", by="reader")
    only_shown = repo.open_issue("Other", "Not this one.")
    pr = repo.open_pr(f"Closes: #{number}. The log says `fixes #{only_shown}`.")
    pr.retarget("develop")

    spec = await spec_as_reviewed(world, pr)

    assert all(part in spec for part in ("Escape <!-- in titles", SPEC, "Round halves up."))
    assert "miner" not in spec
    assert "Not this one" not in spec


async def test_another_repositorys_issue_is_read_only_if_all_readers_can_see_it(world, repo):
    others = {}
    for name in ("acme/plans", "acme/board", "someone/public"):
        others[name] = world.github.create_repo(name, {"README.md": ""})
        others[name].open_issue("Wish", f"The words of {name}.")
    del others["acme/board"].roles["reader"]
    others["someone/public"].private = False
    others["someone/public"].installed = False
    links = (
        f"Fixes acme/plans#1, fixes acme/board#1, fixes {world.github.url}/someone/public/issues/1"
    )
    pr = repo.open_pr(f"{links}, and closes acme/gone#7.")

    spec = await spec_as_reviewed(world, pr)

    assert "The words of acme/plans." in spec
    assert "The words of someone/public." in spec
    assert "The words of acme/board." not in spec
    assert "issue 1 of acme/board was not read: not all who can read" in sticky(pr)
    assert "issue 7 of acme/gone was not read" in sticky(pr)


async def test_a_spec_file_that_is_not_utf8_is_refused(world, repo):
    pr = repo.open_pr("See the file.", files={"SPEC.md": "価格は 5 円".encode("shift_jis")})
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {NEEDS_HUMAN}
    assert "SPEC.md is not UTF-8" in sticky(pr)


async def test_thousands_of_spec_files_are_not_read_on_the_event_loop(world, repo, monkeypatch):
    page = Entry("100644", repo.bare.blob("A page."))
    pr = repo.open_pr(SPEC, files={f"docs/{number}.md": page for number in range(3000)})
    on_the_loop = []
    run = GitProcess.run

    def noting(process):
        with suppress(RuntimeError):
            on_the_loop.append(asyncio.get_running_loop())
        return run(process)

    monkeypatch.setattr(GitProcess, "run", noting)

    spec = await spec_as_reviewed(world, pr)

    assert spec.count("A page.") == 3000
    assert len(on_the_loop) < 10
