from dataclasses import replace

import pytest
from dotenv import dotenv_values

from app.aws.parameters import all_parameters
from app.github.registration import Registered
from app.settings import Settings
from handlers.setup.credentials import KeyStore
from handlers.setup.flow import provider_settings
from handlers.setup.plan import plan, site_and_api
from pipeline.errors import UserError
from tests.aws.emulator import variables

APP = Registered("7", "Frankie", "", "PEM", "secret")


@pytest.mark.parametrize(
    ("given", "site", "api"),
    [
        ("GitHub.com", "https://github.com", "https://api.github.com"),
        ("https://api.github.com/", "https://github.com", "https://api.github.com"),
        ("acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example/api/v3", "https://git.example", "https://git.example/api/v3"),
        (
            "git.example:8443/acme/calc",
            "https://git.example:8443",
            "https://git.example:8443/api/v3",
        ),
    ],
)
def test_any_address_on_a_github_leads_to_its_site_and_api(given, site, api):
    assert site_and_api(given) == (site, api)


@pytest.mark.parametrize(
    ("org", "url", "said"),
    [
        ("acme/calc", "", "--org should be"),
        ("", "http://localhost:8080", "GitHub cannot reach"),
        ("", "127.0.0.1:8080", "GitHub cannot reach"),
        ("", "ftp://frankie.example", "--url: it should be a whole address"),
        ("", "https://frankie.example/?a=b", "no query"),
    ],
)
def test_a_mistake_is_named_before_anything_is_registered(org, url, said):
    with pytest.raises(UserError, match=said):
        plan(org, "https://github.com", "https://api.github.com", url)


def test_a_long_organisation_and_a_whole_webhook_address_are_taken():
    planned = plan(
        "@" + "a" * 39,
        "https://github.com",
        "https://api.github.com",
        "https://frankie.example/webhook/",
    )
    assert (len(planned.name), planned.webhook_url) == (34, "https://frankie.example/webhook")


def test_keys_that_could_not_be_kept_or_would_be_hidden_are_never_asked_for(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path / "file/home"))
    with pytest.raises(UserError, match="cannot be written"):
        KeyStore(Settings(), "", {}).check(replace=True)

    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    monkeypatch.setenv("FRANKIE_WEBHOOK_SECRET", "old")
    with pytest.raises(UserError, match="FRANKIE_WEBHOOK_SECRET is set in the environment"):
        KeyStore(Settings(), "", {}).check(replace=True)


@pytest.fixture
def on_aws(aws, tmp_path, monkeypatch):
    for name, value in (variables(aws.url) | {"FRANKIE_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return KeyStore(Settings(), aws.storage().name, {"ANTHROPIC_API_KEY": "key"})


@pytest.mark.slow
def test_for_aws_the_keys_go_to_ssm_and_none_stays_here(aws, on_aws, tmp_path):
    on_aws.check(replace=False)
    on_aws.keep(APP)

    assert all_parameters(aws.account, on_aws.stack) == {
        "ANTHROPIC_API_KEY": "key",
        "FRANKIE_APP_ID": "7",
        "FRANKIE_PRIVATE_KEY": "PEM",
        "FRANKIE_WEBHOOK_SECRET": "secret",
    }
    assert [dotenv_values(file) for file in tmp_path.iterdir()] == [
        {"FRANKIE_AWS_STACK": on_aws.stack}
    ]
    with pytest.raises(UserError, match="App 7 is set up already"):
        on_aws.check(replace=False)


@pytest.mark.slow
def test_no_app_is_made_for_a_stack_that_is_not_there(on_aws):
    with pytest.raises(UserError, match="The stack frankie-typo cannot be read"):
        replace(on_aws, stack="frankie-typo").check(replace=False)


@pytest.mark.slow
def test_keys_that_ssm_does_not_take_are_not_lost(on_aws, tmp_path):
    too_long = "x" * 9000
    with pytest.raises(UserError, match=r"its keys are safe in .*app-7\.env"):
        on_aws.keep(replace(APP, private_key=too_long))
    assert (tmp_path / "app-7.pem").read_text() == too_long


def test_a_provider_that_needs_no_key_goes_to_aws_with_the_app():
    assert provider_settings(Settings(model="chosen")) == {}
    assert provider_settings(Settings(provider="bedrock", model="chosen")) == {
        "FRANKIE_PROVIDER": "bedrock",
        "FRANKIE_MODEL": "chosen",
    }
