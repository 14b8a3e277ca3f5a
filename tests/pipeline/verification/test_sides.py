import pytest

from guardrails.verdict import FileChange
from pipeline.verification.runner_settings import with_old_runner_settings
from pipeline.verification.sides import is_product_code

TEST_FILES = ["tests/test_client.py", "app/tests/unit/test_views.py"]


@pytest.mark.parametrize(
    ("path", "is_product"),
    [
        ("django/test/client.py", True),
        ("src/openapi/spec/parser.py", True),
        ("pkg/testutils/clock.go", True),
        ("tests/helpers.py", False),
        ("app/tests/helpers.py", False),
        ("django/test/conftest.py", False),
        ("web/test/__mocks__/api.js", False),
        ("tests/apps/test/models.py", False),
        ("web/test/answer.json", False),
    ],
)
def test_an_inner_folder_that_holds_no_test_is_the_products(path, is_product):
    assert is_product_code(path, TEST_FILES) is is_product


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("pyproject.toml", "[project]\nversion = '{}'\n[tool.pytest.ini_options]\naddopts = '{}'"),
        ("setup.cfg", "[metadata]\nversion = {}%\n[tool:pytest]\naddopts =\n  -q\n  {}"),
        ("tox.ini", "[flake8]\nselect = {}\n[pytest]\naddopts = {}"),
        ("web/package.json", '{{"main": "{}", "jest": {{"setupFiles": ["{}"]}}}}'),
    ],
)
def test_of_a_shared_settings_file_only_the_runners_part_is_put_back(path, form):
    def restored(before, after):
        return with_old_runner_settings(FileChange(path, before, after.encode())).decode()

    before = form.format("old-product", "old-runner").encode()
    both = restored(before, form.format("new-product", "new-runner"))
    assert "new-product" in both and "old-runner" in both and "new-runner" not in both
    assert "new-runner" not in restored(None, form.format("new-product", "new-runner"))
    only_the_product = form.format("new-product", "old-runner")
    assert restored(before, only_the_product) == only_the_product


@pytest.mark.parametrize("after", [None, b"[broken", b"tool = 1", b"\xff"])
def test_a_shared_settings_file_that_cannot_be_read_has_no_part_to_keep(after):
    assert with_old_runner_settings(FileChange("pyproject.toml", b"", after)) is None
