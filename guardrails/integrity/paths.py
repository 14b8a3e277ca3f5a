"""What a path says about a file's role."""

import re

_TEST_FILE = re.compile(r"(^|/)(test[^/]*\.py|[^/]*_test\.\w+|[^/]*[._](test|spec)\.\w+)$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|testdata)/|(^|/)conftest\.py$")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def belongs_to_tests(path: str) -> bool:
    """A test, or a fixture or helper of the tests."""
    return is_test_file(path) or bool(_TEST_FOLDER.search(path))
