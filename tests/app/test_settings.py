import codecs

import pytest

from app.settings import Settings, load_settings
from pipeline.errors import UserError


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    return tmp_path / ".env"


def test_a_file_as_people_save_it_reads_like_a_clean_one(env):
    env.write_text(
        "FRANKIE_APP_ID=12\nFRANKIE_LIMITS__DOLLARS=5\nFRANKIE_SLACK_USERS=U1=a,U2=b\nFRANKIE_PROVIDER=vertex\n"
    )
    clean = load_settings()
    typed = (
        'frankie_app_id = "12 "  # ours\r\n\r\n'
        "export FRANKIE_LIMITS__DOLLARS=5.0\r\nFRANKIE_MODEL=\r\n"
        "FRANKIE_SLACK_USERS=u1 = @a, U2=b,\r\nFRANKIE_PROVIDER=Vertex"
    )
    env.write_bytes(codecs.BOM_UTF8 + typed.encode())

    assert load_settings() == clean
    assert (clean.app_id, clean.limits.dollars, clean.slack_users) == (
        "12",
        5,
        {"U1": "a", "U2": "b"},
    )


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("FRANKIE_WORKER=2", "is not a setting. Did you mean FRANKIE_WORKERS?"),
        ("ANTHROPIC_APIKEY=x", "Did you mean ANTHROPIC_API_KEY?"),
        ("TZ=UTC", "The settings are: FRANKIE_HOME, FRANKIE_APP_ID"),
        ("FRANKIE_WORKERS=0", "greater than 0"),
        ("FRANKIE_WORKERS=many", "a valid integer"),
        ("FRANKIE_LIMITS__FIX_PUSHES=-1", "0 or more"),
        ("FRANKIE_LIMITS__DOLLARS=0", "more than 0"),
        ("FRANKIE_LIMITS__STUCK_REPEATS=1", "2 or more"),
        ("FRANKIE_LIMITS__DOLLARS=nan", "finite"),
        ("FRANKIE_LIMITS__HOURS=inf", "finite"),
        ("FRANKIE_LIMITS__DOLLARS=$5", "a valid number"),
        ("FRANKIE_LIMITS__DOLLARS=500", "is above FRANKIE_LIMITS__DOLLARS_CEILING"),
        ("FRANKIE_SWEEP_SECONDS=inf", "finite"),
        ("FRANKIE_STEP_SECONDS=60", "greater than or equal to"),
        ("FRANKIE_APP_ID=Iv1.abc", "not the Client ID"),
        ("FRANKIE_GITHUB_API_URL=https://github.com", "https://HOST/api/v3"),
        ("FRANKIE_GITHUB_API_URL=git.example", "a whole address"),
        ("ANTHROPIC_BASE_URL=http://host:port", "a whole address"),
        ("ANTHROPIC_API_KEY=\N{LEFT DOUBLE QUOTATION MARK}hunter2", "curly quote"),
        ("FRANKIE_PROVIDER=other", "'anthropic', 'bedrock' or 'vertex'"),
        ("FRANKIE_REPO_MODELS=acme/calc=big", "should be JSON"),
        ("FRANKIE_SANDBOX_SETUP_ENV=hunter2", "should be JSON"),
        ("FRANKIE_SANDBOX_ALLOW=registry.example", "IPv4 or IPv6 network"),
        ("FRANKIE_SANDBOX_CA_BUNDLE=~nobody-here/ca.pem", "does not point to a file"),
        ("FRANKIE_SLACK_USERS=login", "U012AB3CD=login"),
    ],
)
def test_a_mistake_is_named_with_its_setting(env, line, said):
    env.write_text(line)
    with pytest.raises(UserError) as raised:
        load_settings()

    assert str(raised.value).startswith(line.partition("=")[0] + " ")
    assert said in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "line", ["FRANKIE_WORKERS: 2", "FRANKIE_WORKERS", 'FRANKIE_WEBHOOK_SECRET="open']
)
def test_a_line_that_sets_nothing_is_named(env, line):
    env.write_text(f"FRANKIE_APP_ID=1\n\n{line}\n")
    with pytest.raises(UserError, match=r"Line 3 of .* is not NAME=value"):
        load_settings()


def test_a_file_that_is_not_utf8_is_named(env):
    env.write_text("FRANKIE_APP_ID=1", encoding="utf-16")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load_settings()


def test_the_environment_wins_and_is_named_as_the_place(env, monkeypatch):
    env.write_text("FRANKIE_WORKERS=2")
    monkeypatch.setenv("FRANKIE_WORKERS", "-2")
    with pytest.raises(UserError, match="FRANKIE_WORKERS in the environment"):
        load_settings()


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.corp.example/api/v3/", "https://api.corp.example"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
    ],
)
def test_the_site_follows_from_the_api(api, site):
    assert Settings(github_api_url=api).github_url == site
