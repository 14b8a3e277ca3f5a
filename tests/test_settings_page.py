"""The page of settings must not fall behind the code."""

import re
from dataclasses import asdict
from pathlib import Path

from app.settings import Settings, setting_names
from app.settings_errors import variable
from guardrails.budgets import Limits
from pipeline.repo_settings import RepoSettings, read_repo_settings

DOCS = Path(__file__).parents[1] / "docs"
OPERATOR, _, REPOSITORY = (DOCS / "settings.md").read_text().partition("## A repository's settings")
ROWS = dict(re.findall(r"(?m)^\| `([A-Z_]+)` \| ?`?([^|`]*)`? ?\|", OPERATOR))


def test_every_operator_setting_has_a_row_and_no_other_does():
    assert ROWS.keys() == set(setting_names()), "Update docs/settings.md."


def test_each_default_on_the_page_is_the_real_one():
    defaults = {variable(name): field.default for name, field in Settings.model_fields.items()}
    defaults |= {variable("limits", name): value for name, value in asdict(Limits()).items()}
    plain = {
        name: str(value) for name, value in defaults.items() if type(value) in (str, int, float)
    }

    assert {name: ROWS.get(name) for name in plain} == plain


def test_every_repository_setting_is_named_and_the_example_is_valid():
    schema = RepoSettings.model_json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}

    assert {key for key in keys if f"`{key}`" not in REPOSITORY} == set(), (
        "Update docs/settings.md."
    )
    assert (
        read_repo_settings(re.search(r"(?s)```yaml\n(.*?)```", REPOSITORY)[1]).limits.dollars == 10
    )
