"""Fetching what a writer has linked, from servers on loopback."""

from ipaddress import ip_network

import pytest
from aiohttp import web

from app.settings import Settings
from app.web import PublicWeb
from evals.simulator.listening import listening
from pipeline.attachments.references import references
from pipeline.ports.web import DownloadFailed

LOOPBACK = (ip_network("127.0.0.1/32"),)


@pytest.fixture
async def site():
    async def answer(request):
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        if request.path == "/loop":
            raise web.HTTPFound("/loop")
        response = web.StreamResponse()  # With no length given.
        await response.prepare(request)
        await response.write(b"x" * int(request.query.get("size", 1)))
        return response

    application = web.Application()
    application.router.add_get("/{path:.*}", answer)
    async with listening(application) as url:
        yield url


def fetch(url, **settings):
    return PublicWeb(Settings.model_construct(**settings)).get(url, max_bytes=1_000_000)


async def test_a_redirect_is_followed(site):
    download = await fetch(f"{site}/?to=/page", sandbox_allow=LOOPBACK)
    assert download.content == b"x"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_an_address_that_is_not_public_is_refused_by_number_and_by_name(site, host):
    with pytest.raises(DownloadFailed, match="not public"):
        await fetch(site.replace("127.0.0.1", host))


async def test_each_redirect_is_checked_again(site):
    elsewhere = site.replace("127.0.0.1", "localhost")
    with pytest.raises(DownloadFailed, match="does not let Frankie"):
        await fetch(f"{site}/?to={elsewhere}", sandbox_allow=LOOPBACK, link_hosts=("127.0.0.1",))


@pytest.mark.parametrize(
    ("path", "reason"), [("/?size=1000001", "over 1 MB"), ("/loop", "redirects too often")]
)
async def test_a_download_is_bounded(site, path, reason):
    with pytest.raises(DownloadFailed, match=reason):
        await fetch(site + path, sandbox_allow=LOOPBACK)


@pytest.mark.parametrize(
    ("markdown", "found"),
    [
        ("![a](docs/a.png) [b](docs/b.md)", [("docs/a.png", True)]),
        ('<img src="https://x.test/a?b=1&amp;c=2">', [("https://x.test/a?b=1&c=2", True)]),
        ("![a][1]\n\n[1]: https://x.test/é.png", [("https://x.test/é.png", True)]),
        ("(See https://x.test/a.)", [("https://x.test/a", False)]),
        ("At https://x.test/A_(b).", [("https://x.test/A_(b)", False)]),
        ("`https://x.test/a`\n\n    ![a](https://x.test/b)", []),
    ],
)
def test_references_are_found_as_a_reader_sees_them(markdown, found):
    assert [(one.address, one.is_picture) for one in references(markdown)] == found
    assert all(one.is_in(markdown) for one in references(markdown))
