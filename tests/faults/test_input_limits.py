"""One more than the limit of pictures, links, lessons, and plans for the set-up worker to try.

The limit on the size of each is tested beside the code that reads it.
"""

from contextlib import closing

import pytest

from app.store.sqlite import SqliteStore
from evals import replies
from evals.simulator.model.script import call, results
from pipeline.attachments.fetcher import MAX_PAGES, MAX_PICTURES, AttachmentFetcher
from pipeline.attachments.references import references
from pipeline.environment.worker import MOST_TRIALS
from pipeline.errors import UserError
from pipeline.facts import Lesson
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.ports.web import DownloadFailed
from pipeline.repo_settings import read_repo_settings
from pipeline.run import TRIGGER
from pipeline.side_requests.lessons import MOST_KEPT
from tests.faults import cast, virtual_time
from tests.faults.rig import Rig


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "db")) as store:
        yield store


async def test_pictures_and_links_past_the_limits_are_counted_and_not_downloaded(store):
    key = RunKey(1, 1)
    await store.signal(Signal(Address(key, 1, "acme/calc"), creates=True), 0)
    claim = await store.claim(key, 0, 60)
    pictures = [f"![a](https://example.invalid/{n}.png)" for n in range(MAX_PICTURES + 1)]
    links = [f"https://example.invalid/{n}" for n in range(MAX_PAGES + 1)]
    downloaded = []

    async def download(reference):
        downloaded.append(reference.is_picture)
        raise DownloadFailed("its server answered 404")

    fetcher = AttachmentFetcher(store, claim.lease, download)
    fetched = await fetcher.fetch(references(" ".join(pictures + links)))

    assert (downloaded.count(True), downloaded.count(False)) == (MAX_PICTURES, MAX_PAGES)
    assert fetched.unread[-1].startswith("2 more pictures or links were not read")


def test_a_lesson_past_the_limit_is_refused_with_what_to_do(store):
    async def story():
        rig = Rig(store)
        for number in range(MOST_KEPT - 1):
            lesson = Lesson(f"Keep to rule {number}.", "maintainer", number, f"comment:{number}")
            await store.save_lesson(rig.repo.id, lesson)
        for rule in ("The last one.", "One too many."):
            rig.pr.comment(f"/frankie remember: {rule}")
            await rig.settle()
        await rig.close()
        return rig.pr, [lesson.rule for lesson in await store.lessons(rig.repo.id)]

    pr, rules = virtual_time.run(story())

    assert (len(rules), "The last one." in rules) == (MOST_KEPT, True)
    assert "frankie lessons --markdown" in pr.bot_comments[-1].body


def test_the_set_up_worker_is_refused_a_trial_past_its_limit(store, monkeypatch):
    answers = []

    def try_again(request):
        answers.append(results(request))
        if len(answers) > MOST_TRIALS + 1:
            return call(replies.COMMANDS)
        return call("try_plan", plan={"env": {f"GUESS_{len(answers)}": "1"}})

    async def story():
        rig = Rig(store, flaws=(), files=cast.NO_WORKING_PLAN)
        rig.pr.label(TRIGGER)
        await rig.settle()
        await rig.close()

    monkeypatch.setattr(cast, "_find_plan", try_again)
    virtual_time.run(story())

    assert "KeyError" in answers[MOST_TRIALS]
    assert "no trials left" not in answers[MOST_TRIALS]
    assert "no trials left" in answers[MOST_TRIALS + 1]


@pytest.mark.parametrize(
    ("plan", "limit"),
    [
        (f"packages: {['go'] * 51}", "at most 50"),
        (f"env: { {f'NAME_{number}': 1 for number in range(101)} }", "at most 100"),
        (f"env: {{NAME: {'x' * 4001}}}", "at most 4000"),
    ],
    ids=["packages", "variables", "a value"],
)
def test_a_plan_that_is_too_large_is_refused_with_the_limit(plan, limit):
    with pytest.raises(UserError, match=limit):
        read_repo_settings(plan)
