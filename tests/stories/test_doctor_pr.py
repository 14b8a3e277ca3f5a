"""`frankie doctor --pr` reads a pull request as a run would, and changes nothing."""

import json

import pytest
from aiohttp import web

from handlers.doctor.pull_request import PullRequestName, examine_pull_request, name_in
from handlers.doctor.recording import replaying
from pipeline.errors import UserError
from tests import kit

SIGNATURE = "c2lnbmF0dXJlLW9mLWEtbG9n"
LEAKED = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def pr(simulator):
    repo = simulator.github.create_repo("acme/calc", kit.FILES)
    repo.ci.automatic = False
    repo.required = ["test", "audit"]
    pr = repo.open_pr(kit.SPEC, "Add double", {"NOTES": "Soon.\n"})
    repo.ci.report(pr.head, "test", "failure", f"error: could not sign in with {LEAKED}")
    pr.comment_on("calc.py", 2, "Why?")
    pr.comment("Me too.", by="reader")
    return pr


async def sign_log_addresses(request, handler):
    response = await handler(request)
    if response.status == 302:
        return web.Response(
            status=302, headers={"location": f"{response.headers['location']}?sig={SIGNATURE}"}
        )
    return response


async def test_it_says_what_it_understood_and_its_recording_replays(simulator, pr, tmp_path):
    github = simulator.github
    github.intercept = sign_log_addresses
    cassette = tmp_path / "pr.yaml"
    url = f"{simulator.settings().github_url}/acme/calc/pull/{pr.number}/files"

    status, output, _ = await kit.frankie(
        "doctor", "--json", "--pr", url, "--record", cassette, env=simulator.environment()
    )

    found = {one["check"]: one["detail"] for one in json.loads(output)["findings"]}
    assert status == 0, found
    assert kit.SPEC in found["spec"]
    assert found["checks"] == "test (required): failed\naudit (required): not reported"
    assert "Thread on calc.py:2, by reviewer: open" in found["feedback"]
    assert "neither writers nor listed bots: reader" in found["feedback"]
    assert found["git"].startswith("Fetched. Files changed: 1.")
    writes = {call.route for call in github.calls if call.writes}
    assert writes == {"/app/installations/{installation_id}/access_tokens"}

    recorded = "".join(cassette.read_text().split()).lower()
    for secret in (*github.tokens, SIGNATURE, LEAKED, "authorization", "ghs_"):
        assert secret.lower() not in recorded

    github.calls.clear()
    name = PullRequestName("acme/calc", pr.number)
    with replaying(cassette):
        trial = examine_pull_request(simulator.settings(), name, with_git=False)
        replayed = {one.check: one.detail async for one in trial}
    del found["git"]
    assert (replayed, github.calls) == (found, [])


async def test_it_names_the_field_that_github_refuses_and_still_records(simulator, pr, tmp_path):
    del simulator.github.permissions["checks"]
    cassette = tmp_path / "pr.yaml"

    status, output, _ = await kit.frankie(
        "doctor", "--pr", "acme/calc#1", "--record", cassette, env=simulator.environment()
    )

    assert status == 1
    assert "statusCheckRollup: Resource not accessible" in output
    assert "FORBIDDEN" in cassette.read_text()


@pytest.mark.parametrize("url", ["https://example.com/acme/calc/pull/1", "acme/calc", "7"])
async def test_an_address_of_anything_else_is_refused(simulator, url):
    with pytest.raises(UserError, match="OWNER/NAME/pull/NUMBER"):
        name_in(url, simulator.settings())
