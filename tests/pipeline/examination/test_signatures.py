import pytest

from guardrails.verdict import FileChange
from pipeline.examination.signatures import new_signatures

PYTHON = '''
def old(a):
    return "BODY"

@cache
def slug(text: str,  # BODY
         join=lambda words: "BODY".join(words)) -> str:
    """BODY"""
    def inner(): ...

def _helper(): ...

class Shop(Base):
    RATE = "BODY"
    def __init__(self, name="a b"): ...
    def _secret(self): ...
'''
SCRIPT = """
export function slug(text, {max = 9} = {}) { return "BODY" }
exports.trim = (text) => "BODY";
function _helper() {}
class Shop { #secret() {} total(a) { return "BODY" } }
"""
CASES = {
    "shop.py": (
        PYTHON,
        [
            "def slug(text: str, join=lambda words: ...) -> str",
            "class Shop(Base)",
            'class Shop(Base) > def __init__(self, name="a b")',
        ],
    ),
    "shop.js": (
        SCRIPT,
        [
            "export function slug(text, {max = 9} = {})",
            "exports.trim = (text) =>",
            "class Shop",
            "class Shop > total(a)",
        ],
    ),
    "shop.go": (
        'package shop\nfunc Slug(s string) string { return "BODY" }\nfunc helper() {}',
        ["func Slug(s string) string"],
    ),
    "src/lib.rs": (
        "pub fn slug(s: &str) -> u8 { 1 }\nfn helper() {}",
        ["pub fn slug(s: &str) -> u8"],
    ),
    "Shop.java": (
        "public class Shop { public int total(int a) { return 1; } private void x() {} }",
        ["public class Shop", "public class Shop > public int total(int a)"],
    ),
    "shop.rb": (
        "class Shop\n  def total(a)\n    'BODY'\n  end\nend\n",
        ["class Shop", "class Shop > def total(a)"],
    ),
    "tests/test_shop.py": ("def test_slug(): ...", []),
}


@pytest.mark.parametrize("path", CASES)
def test_only_new_public_declarations_are_given_and_no_body(path):
    source, expected = CASES[path]
    change = FileChange(path, b"def old(a):\n    return 1\n", source.encode())

    assert list(new_signatures([change])) == [f"{path}: {line}" for line in expected]
