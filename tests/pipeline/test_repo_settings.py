import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from pipeline.errors import UserError
from pipeline.repo_settings import read_repo_settings

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/config.schema.json").read_text())
CONFIG = """bots: coderabbitai
limits: {dollars: 5}
setup: [npm ci, {command: make, cwd: api}]
lint: []
test:
  command: npm test
  paths: web/**
"""


def test_the_published_schema_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts/config-schema"))
    assert json.loads(capsys.readouterr().out) == SCHEMA, "Run `make schema`."


def test_the_schema_and_the_reader_agree_on_short_forms_and_unknown_keys():
    jsonschema.validate(yaml.safe_load(CONFIG), SCHEMA)
    settings = read_repo_settings(CONFIG)

    assert (settings.bots, settings.lint, settings.test[0].paths) == (
        ("coderabbitai",),
        (),
        ("web/**",),
    )
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid({"tests": "pytest"})


def test_a_file_as_people_save_it_reads_like_a_clean_one():
    saved = "\ufeff---\r\n" + CONFIG.replace("\n", " \r\n") + "services:\r\n# - redis-server\r\n"
    assert (
        read_repo_settings(saved)
        == read_repo_settings(saved.encode())
        == read_repo_settings(CONFIG)
    )
    assert read_repo_settings("limits:\nbots:\n") == read_repo_settings("")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("Tests: pytest", "unknown key Tests (did you mean test?)"),
        ("zzz: 1", "the keys are packages, env, setup"),
        ("test: a\nlint: b\ntest: c", "the key test comes a second time on line 3"),
        ("limits:\n\tdollars: 5", "at line 2, column 1"),
        ("limits: {dollars: -1}", "limits.dollars: Input should be greater than 0"),
        ("limits: {hours: .inf}", "finite"),
        ("limits: {fix_pushes: no}", "limits.fix_pushes"),
        ("test: 2024-13-45", "is not valid YAML"),
        ("test: true", "test: Input should be a list"),
        ("test: npm\xa0test", "no-break space"),
        ("lint: []\ntest:\xa0make\nbots: []", "Line 2 holds a no-break space"),
        ("test: ' '", "test.0.command"),
        ("test: " + "x" * 30_001, "test.0.command: it is over 30,000 characters"),
        (f"lint: {['make'] * 201}", "lint: it has 201 commands, and the limit is 200"),
        ("test: {command: make, cwd: ../other}", "a folder inside the repository"),
        ("- pytest", "the top level: Input should be a mapping of keys to values"),
        ("[" * 5000, "is not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_file_and_key(source, said):
    with pytest.raises(UserError, match=r"^\.frankie/config\.yml") as raised:
        read_repo_settings(source)
    assert said in str(raised.value)
