import pytest

from guardrails.verdict import FileChange
from pipeline.verification.sides import is_product_code, leaves_runner_alone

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
    ("path", "after", "is_left_alone"),
    [
        ("pyproject.toml", "[project]\nversion = '2'", True),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k mine'", False),
        ("pyproject.toml", "[broken", False),
        ("setup.cfg", "[metadata]\nname = 100%", True),
        ("setup.cfg", "[tool:pytest]\naddopts = -k mine", False),
        ("pytest.ini", "", False),
    ],
)
def test_a_shared_settings_file_shapes_the_tests_only_through_pytests_part(
    path, after, is_left_alone
):
    assert leaves_runner_alone(FileChange(path, b"", after.encode())) is is_left_alone
