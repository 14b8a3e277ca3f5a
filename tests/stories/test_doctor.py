"""`frankie doctor` finds what is wrong, and says how to mend it."""

import json
import socket
import subprocess
from contextlib import closing

import pytest
from aiohttp import web
from pydantic import SecretStr

from app.github.registration import EVENTS
from app.sandbox.bubblewrap import Bubblewrap
from evals.simulator.model.script import say
from evals.simulator.slack import SimulatedSlack
from handlers.doctor.github import examine_github
from handlers.doctor.runner import examine
from handlers.doctor.sandbox import examine_sandbox
from tests import kit


@pytest.fixture
def doctor(simulator, capsys):
    async def findings(repo=None, **changes):
        simulator.script.faults = [say("Yes."), say("Yes.")]
        await examine(simulator.settings(sandbox_disk_mb=1, **changes), repo, as_json=True)
        found = json.loads(capsys.readouterr().out)["findings"]
        return [
            (one["status"], one["check"], f"{one['detail']} {one['fix']}".strip()) for one in found
        ]

    simulator.github.registration.manifest["default_events"] = list(EVENTS)
    simulator.home.chmod(0o700)
    return findings


@pytest.fixture
def working_tree(tmp_path):
    for name, content in kit.FILES.items():
        (path := tmp_path / "calc" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (tmp_path / "calc/.frankie").mkdir()
    subprocess.run(["git", "init", "-q", tmp_path / "calc"], check=True)
    return tmp_path / "calc"


def failures(findings):
    return {check: text for status, check, text in findings if status == "failed"}


async def test_a_sound_set_up_passes_and_a_changed_webhook_secret_does_not(world, pr, doctor):
    await world.settle()
    async with SimulatedSlack(world.clock).running() as slack:
        keys = {
            "slack_bot_token": SecretStr(slack.bot_token),
            "slack_signing_secret": SecretStr("x"),
        }
        found = await doctor(slack_api_url=slack.url, slack_users={"U1": "maintainer"}, **keys)
    checks = [
        "app",
        "permissions",
        "installation",
        "webhook",
        "model",
        "model",
        "sandbox",
        "browser",
        "store",
        "slack",
    ]
    assert [(status, check) for status, check, _ in found] == [("ok", check) for check in checks]

    world.github.webhook_secret = "changed"
    pr.comment("Hello")
    await world.settle()
    assert (
        "Make FRANKIE_WEBHOOK_SECRET and the App's webhook secret the same"
        in failures(await doctor())["webhook"]
    )


async def test_each_fault_is_named_with_its_fix_and_hides_no_other(simulator, doctor):
    simulator.github.permissions |= {"actions": "read"}
    simulator.github.registration.manifest["default_events"].remove("issue_comment")
    simulator.home.joinpath("frankie.db").write_text(
        "This is no database, whatever its name may say."
    )

    failed = failures(
        await doctor(anthropic_api_key=SecretStr("wrong"), slack_bot_token=SecretStr("x"))
    )

    assert "lacks actions (write). Add them" in failed.pop("permissions")
    assert "no repository. Choose some at" in failed.pop("installation")
    assert "not told of issue_comment. Subscribe" in failed.pop("webhook")
    assert "status 401" in failed.pop("model")
    assert "Check FRANKIE_HOME" in failed.pop("store")
    assert "FRANKIE_SLACK_SIGNING_SECRET is missing" in failed.pop("slack")
    assert failed == {}


@pytest.mark.parametrize(
    ("app", "installation", "events", "words"),
    [
        ("read", "read", EVENTS, "set Issues to Read and write. Then accept"),
        ("write", "read", EVENTS, "has not accepted issues (write). Open"),
        ("write", "write", set(EVENTS) - {"issues"}, "subscribe to Issues"),
    ],
)
async def test_an_app_from_before_builds_from_issues_is_told_what_to_add_and_does_not_fail(
    simulator, app, installation, events, words
):
    async def ask_for_more_than_is_accepted(request, handler):
        response = await handler(request)
        if request.path != "/app":
            return response
        about = json.loads(response.body)
        about["permissions"]["issues"] = app
        return web.json_response(about)

    github = simulator.github
    github.create_repo("acme/calc", {})
    github.permissions["issues"] = installation
    github.registration.manifest["default_events"] = list(events)
    github.intercept = ask_for_more_than_is_accepted

    found = [one async for one in examine_github(simulator.settings())]

    [about_issues] = [one for one in found if one.check == "issues"]
    assert about_issues.status == "warning"
    assert words in f"{about_issues.detail} {about_issues.fix}"
    assert "failed" not in [one.status for one in found]


async def test_an_installation_that_refuses_the_app_is_named(simulator, doctor):
    simulator.github.allows_address = False
    assert "has an IP allow list, and your address" in failures(await doctor())["installation"]
    simulator.github.suspended = True
    assert "has suspended it" in failures(await doctor())["installation"]


async def test_with_nothing_set_up_it_points_to_setup_and_exits_1(simulator):
    status, output, errors = await kit.frankie(
        "doctor", env=simulator.environment(FRANKIE_APP_ID="", ANTHROPIC_API_KEY="")
    )

    assert (status, errors) == (1, "")
    assert "failed  app           No GitHub App is set up. Run `frankie setup`" in output
    assert "Set ANTHROPIC_API_KEY" in output


async def test_a_sandbox_with_a_way_out_is_found_out(simulator):
    class Leaky(Bubblewrap):
        def command(self, *arguments):
            return [word for word in super().command(*arguments) if word != "--unshare-net"]

    with (
        closing(Leaky(simulator.settings())) as sandboxes,
        socket.create_server(("127.0.0.1", 0)) as bait,
    ):
        outside = [bait.getsockname(), ("localhost", None)]
        [finding, _browser] = [one async for one in examine_sandbox(sandboxes, outside, "Shut it.")]

    assert (finding.status, finding.fix) == ("failed", "Shut it.")
    assert "has a way out: it found 127.0.0.1, localhost." in finding.detail


async def test_a_mistake_in_a_repositorys_recipe_shows_before_any_run(doctor, working_tree):
    (working_tree / ".frankie/recipes").mkdir()
    (working_tree / ".frankie/recipes/mine.yaml").write_text("tools_add: [file_reed]\n")

    assert failures(await doctor(working_tree))["repo"].startswith(
        ".frankie/recipes/mine.yaml: tools_add: There is no tool 'file_reed'."
    )


async def test_settings_that_are_not_committed_are_tried_in_the_sandbox(
    simulator, doctor, working_tree
):
    config = working_tree / ".frankie/config.yml"
    config.write_text("build: echo made > built.txt\nlint: echo 'too long'; false\n")

    found = await doctor(working_tree)

    verdicts = {check: status for status, check, _ in found}
    assert verdicts == {
        "settings": "ok",
        "setup": "ok",
        "lint": "failed",
        "build": "ok",
        "test": "ok",
    }
    assert "too long" in failures(found)["lint"]
    assert not (working_tree / "built.txt").exists()
    assert not (working_tree / ".git/index").exists()

    config.write_text("test: 'true'\n")
    assert ("warning", "test") in [finding[:2] for finding in await doctor(working_tree)]

    config.write_text("setup: exit 1\n")
    offline = {"local/calc": {"UV_OFFLINE": "1"}}
    assert (
        "as `setup` in `.frankie/config.yml`"
        in failures(await doctor(working_tree, sandbox_setup_env=offline))["setup"]
    )

    config.rename(config.with_suffix(".yaml"))
    assert "Rename it to .frankie/config.yml" in failures(await doctor(working_tree))["settings"]

    config.write_text("tests: pytest\n")
    status, _, errors = await kit.frankie(
        "doctor", "--repo", working_tree, env=simulator.environment()
    )
    assert (status, errors) == (
        2,
        "frankie: .frankie/config.yml: unknown key tests (did you mean test?)\n",
    )
