import pytest

from app.settings import Settings
from handlers.setup.keeping import Keeper
from handlers.setup.plan import plan, site_and_api
from pipeline.errors import UserError


@pytest.mark.parametrize(
    ("given", "site", "api"),
    [
        ("GitHub.com", "https://github.com", "https://api.github.com"),
        ("https://api.github.com/", "https://github.com", "https://api.github.com"),
        ("acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example/api/v3", "https://git.example", "https://git.example/api/v3"),
        ("git.example:8443/acme/calc", "https://git.example:8443", "https://git.example:8443/api/v3"),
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
    planned = plan("@" + "a" * 39, "https://github.com", "https://api.github.com", "https://frankie.example/webhook/")
    assert (len(planned.name), planned.webhook_url) == (34, "https://frankie.example/webhook")


def test_keys_that_could_not_be_kept_or_would_be_hidden_are_never_asked_for(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path / "file/home"))
    with pytest.raises(UserError, match="cannot be written"):
        Keeper(Settings(), "", {}).check(replace=True)

    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    monkeypatch.setenv("FRANKIE_WEBHOOK_SECRET", "old")
    with pytest.raises(UserError, match="FRANKIE_WEBHOOK_SECRET is set in the environment"):
        Keeper(Settings(), "", {}).check(replace=True)
