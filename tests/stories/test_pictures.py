"""Pictures and pages that people refer to reach the workers. A receipt shows a visible change."""

import io
from ipaddress import ip_network

import pytest
from aiohttp import web
from PIL import Image

from evals.replies import BUILDER, EXAMINER, GATE, REVIEWER, finish, hand_off, question, write
from evals.simulator.github.uploads import paste
from evals.simulator.listening import listening
from evals.simulator.model.rules import images
from evals.simulator.model.script import call, opening
from pipeline.ports.store import Address, RunKey
from pipeline.run import TRIGGER
from tests.dashboard import check_layout, dashboard
from tests.kit import ADD_DOUBLE, FILES, READY, SPEC, asked, build, sticky


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return file.getvalue()


def pictures_shown(world, worker, turn=0):
    return images(asked(world, worker)[turn].request["messages"][0]["content"])


@pytest.fixture
async def site():
    """A web site on loopback, which notes the requests that it gets."""
    requests = []

    async def page(request):
        requests.append((request.path, request.headers.get("authorization")))
        html = "<nav>Menu</nav><main><h1>Doubling</h1><p>Times two.<script>evil()</script></main>"
        if request.path == "/huge":
            html *= 30_000
        return web.Response(text=html, content_type="text/html")

    application = web.Application()
    application.router.add_get("/{name}", page)
    async with listening(application) as url:
        yield url, requests


async def test_a_pasted_picture_reaches_every_worker_and_a_lost_one_is_named(world, repo):
    pasted = paste(world.github, png("red"))
    lost = f"{world.github.url}/user-attachments/assets/0000-1111"
    pr = repo.open_pr(f'{SPEC}\n\n<img width="8" alt="Image" src="{pasted}" />\n\n![old]({lost})')
    pr.comment(f"Or like ![this]({paste(world.github, png('blue'))}).")
    await build(world, pr)

    assert pr.labels == {READY}
    for worker in (GATE, BUILDER, EXAMINER, REVIEWER):
        assert len(pictures_shown(world, worker)) == 2
    assert "0000-1111 could not be read" in opening(asked(world, BUILDER)[0].request)
    assert "could not be read, as its server answered 404" in sticky(pr)


async def test_a_picture_is_found_wherever_a_writer_pasted_it_and_no_stranger_swaps_it(world, repo):
    github = world.github
    colours = ("red", "green", "blue", "yellow")
    pasted = [f"![a]({paste(github, png(colour))})" for colour in colours]
    number = repo.open_issue("Doubling", pasted[0])
    repo.issue_pages[number].comment(pasted[1])
    pr = repo.open_pr(f"{SPEC} Closes #{number}")
    decoy = f"x-{list(github.uploads)[2]}"
    github.uploads[decoy] = png("black")
    pr.comment(f"![a]({github.url}/user-attachments/assets/{decoy})", by="reader")
    pr.review(pasted[2])
    pr.comment_on("calc.py", 1, pasted[3])
    await world.settle()
    address = Address(RunKey(repo.id, pr.number), 77, repo.name)
    adapter = world.server.services.host.pull_request(address)
    await adapter.look(())

    for markdown, colour in zip(pasted, colours, strict=True):
        download = await adapter.upload(markdown[5:-1], 10_000)
        assert download.content == png(colour)


async def test_only_a_writers_link_is_fetched_and_only_once(world, repo, site):
    url, requests = site
    await world.serve(sandbox_allow=(ip_network("127.0.0.1/32"),))
    pr = repo.open_pr(f"{SPEC} See {url}/guide. An example: `{url}/example`.")
    pr.comment(f"See {url}/stranger", by="mallory")
    world.script.will(GATE, call(GATE, criteria=["It doubles."], pointers=f"See {url}/model"))
    world.script.will(BUILDER, hand_off("That is all."))
    pr.label(TRIGGER)
    await world.settle()

    assert requests == [("/guide", None)]
    brief = opening(asked(world, BUILDER)[0].request)
    assert f'<page address="{url}/guide">\n# Doubling\n\nTimes two.\n</page>' in brief


async def test_a_link_to_an_address_that_is_not_public_is_named_and_not_fetched(world, repo, site):
    url, requests = site
    pr = repo.open_pr(f"{SPEC} See [the guide]({url}/guide).")
    world.script.will(GATE, question("What does the guide say?"))
    pr.label(TRIGGER)
    await world.settle()

    assert requests == []
    assert "its address is not public" in sticky(pr)


async def test_a_page_that_is_too_large_is_named_and_not_cut_short(world, repo, site):
    url, _ = site
    await world.serve(sandbox_allow=(ip_network("127.0.0.1/32"),))
    pr = repo.open_pr(f"{SPEC} See {url}/huge.")
    world.script.will(GATE, question("What does the page say?"))
    pr.label(TRIGGER)
    await world.settle()

    assert "could not be read, as it is over 2 MB" in sticky(pr)


@pytest.mark.slow
async def test_the_receipt_shows_before_and_after_from_a_ref_that_is_no_branch(world):
    page = '<body style="background: {}"><h1>Calc</h1>'
    repo = world.github.create_repo("acme/calc", FILES | {"index.html": page.format("red")})
    pr = repo.open_pr(SPEC)
    world.script.will(BUILDER, ADD_DOUBLE + write("index.html", page.format("blue")), finish())
    take_pictures = call(
        "before_and_after",
        command="python3 -m http.server 8000 --bind 127.0.0.1",
        steps=[{"action": "open", "target": "http://localhost:8000/"}],
        caption="The home page",
    )
    world.script.will(REVIEWER, take_pictures, world.script.usual[REVIEWER])
    pr.label(TRIGGER)
    await world.settle(seconds=220)

    assert pr.labels == {READY}
    assert asked(world, "browser") == asked(world, BUILDER)
    commit = repo.bare.git("for-each-ref", "--format=%(objectname)", "refs/frankie/pictures")
    assert repo.bare.git("branch", "--contains", commit) == ""
    for name, colour in (("before.png", (255, 0, 0)), ("after.png", (0, 0, 255))):
        assert f"/acme/calc/blob/{commit}/{name}?raw=true)" in sticky(pr)
        picture = Image.open(io.BytesIO(repo.bare.raw("show", f"{commit}:{name}")))
        assert picture.getpixel((640, 700)) == colour

    async with dashboard(world.settings(), world.clock) as page:
        await page.click("a.run")
        await page.locator("#pictures img").first.wait_for()
        await page.wait_for_load_state()
        shown = page.locator("#pictures img")
        assert await shown.evaluate_all("all => all.map(one => one.naturalWidth)") == [1280, 1280]
        assert await page.locator("#pictures figcaption").all_inner_texts() == ["Before", "After"]
        assert "before.png" not in await page.inner_text("#report")
        await check_layout(page, "pictures")
