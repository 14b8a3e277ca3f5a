"""What a path says about a file's role."""

import re
from collections.abc import Iterable

from guardrails.regexes import regex

_LANGUAGES = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    "tsx": "tsx",
    "py": "python",
    "go": "go",
    "rs": "rust",
    "java": "java",
    "rb": "ruby",
}
_OTHER_CODE = (
    r"kts?|scala|groovy|cs|fs|php|swift|mm?|c|cc|cpp|cxx|h|hpp|exs?|erl|dart|clj|hs|lua|pl|r|jl"
    r"|zig|sh|bats"
)
_CODE = regex(rf"\.({'|'.join(_LANGUAGES)}|{_OTHER_CODE}|vue|svelte)$")
_NAMED_AS_TEST = regex(
    rf"""(^|/)(
      test(_[^/]*|s?)\.py | [^/]*_test\.(py|go)
    | ((spec|test)_(?!helper)[^/]*|[^/]*_(test|spec))\.rb
    | ([^/]*[._-](test|spec|cy|test-d|tst)|test)\.[cm]?[jt]sx? | __tests__/.*\.[cm]?[jt]sx?
    | tests/.*\.rs | ([^/]*_)?tests?\.rs
    | (Test[A-Z][^/]*|[^/]*(Tests?|TestCase|IT|Spec))\.(java|kt|scala|groovy|cs|fs|php|swift)
    | (test_[^/]*|[^/]*[._](tests?|spec|unittest))\.({_OTHER_CODE}) | [^/]*\.(bats|feature)
    )$""",
    re.VERBOSE,
)
# Where `MethodSpec.java` is no test.
_MAIN_SOURCE = regex(r"(^|/)src/main/.*\.(java|kt|scala|groovy)$")
_TEST_FOLDER = regex(
    r"(^|/)([Tt]ests?|specs?|e2e|cypress|__(tests|mocks|snapshots|fixtures)__"
    r"|test_?(data|utils?|helpers?)|testFixtures|[a-z]+Test|[\w.]+\.Tests?)/"
)
_HARNESS = regex(
    r"(^|/)(conftest\.py|(jest|vitest|test)[.-]setup\.\w+|setup-?[Tt]ests?\.\w+)$"
    r"|\.(snap|ambr|golden)$"
)
_HELPER = regex(r"(?i)(^|[/._-])(helpers?|utils?|fixtures?|support|setup|mocks?|common)[/.]")
_TOOLING = regex(
    r"(^|/)(noxfile|setup|tasks|build)\.\w+$|\.config\."
    r"|(^|/)(\.|(scripts?|config|xtask|docs?|examples?)/)"
)
_PROSE = regex(r"\.(md|rst|adoc)$")


def language_of(path: str) -> str | None:
    """The grammar that reads this file."""
    return _LANGUAGES.get(path.rpartition(".")[2])


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_named_as_test(path: str) -> bool:
    return bool(_NAMED_AS_TEST.search(path)) and not _MAIN_SOURCE.search(path)


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_test_file(path: str) -> bool:
    if is_named_as_test(path):
        return True
    # Mocha, tap and node:test run whatever the folder holds.
    is_script = language_of(path) in ("javascript", "typescript", "tsx")
    return is_script and bool(re.search(r"(^|/)test/", path)) and not _HELPER.search(path)


def is_unread_test(path: str) -> bool:
    return is_test_file(path) and not language_of(path)


def belongs_to_tests(path: str) -> bool:
    """A test, or a fixture or helper of the tests."""
    if is_prose(path):
        # In `specs/` it is a written specification, and in `test/specs/` a fixture.
        return in_test_folder(re.sub(r"(^|/)specs?(?=/)", "", path))
    return is_named_as_test(path) or in_test_folder(path) or bool(_HARNESS.search(path))


def is_source(path: str) -> bool:
    return is_code(path) and not belongs_to_tests(path)


def is_product(path: str) -> bool:
    """Source that ships, as opposed to tooling and examples."""
    return is_source(path) and not _TOOLING.search(path)


def may_hold_commands(path: str) -> bool:
    """Whether the file could be a CI definition, a task file or a shell script."""
    if name_of(path) == "noxfile.py":
        return True
    return not language_of(path) and not _PROSE.search(path)


def nearest(path: str, others: Iterable[str]) -> list[str]:
    """The other paths, those that share the most folders with `path` first."""

    def shared_folders(other: str) -> int:
        return sum(map(str.__eq__, path.split("/"), other.split("/")))

    return sorted(others, key=shared_folders, reverse=True)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    return name_of(path).partition(".")[0]
