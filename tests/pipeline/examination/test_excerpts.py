from pipeline.examination.excerpts import source_of_tests

PYTHON = """import pytest

WORDS = ["a"]
SECRET = ["b"]

def check(word):
    assert slug(word) in WORDS

class TestOne:
    def test_same(self):
        check(SECRET)

class TestTwo:
    def setup_method(self):
        self.n = 1

    @pytest.mark.parametrize("word", ["x"])
    def test_same(self, word):
        check(word)

    def test_other(self):
        check(SECRET)
"""
SCRIPT = """const assert = require('assert');
const secret = 7;
describe('units', function () {
  beforeEach(() => reset());
  it('keeps the secret', function () {
    assert.equal(f(secret), 1);
  });
  it('scales', function () {
    assert.equal(f(2), 4);
  });
});
"""


def source_of_test(path, text, titles):
    return source_of_tests(path, text, [titles])


def test_a_test_comes_with_its_helpers_and_without_the_other_tests_or_their_data():
    shown = source_of_test("tests/test_exam.py", PYTHON, ["tests.test_exam.TestTwo", "test_same"])

    assert shown.split("\n") == [
        "import pytest",
        'WORDS = ["a"]',
        "def check(word):",
        "    assert slug(word) in WORDS",
        "class TestTwo:",
        "    def setup_method(self):",
        "        self.n = 1",
        '    @pytest.mark.parametrize("word", ["x"])',
        "    def test_same(self, word):",
        "        check(word)",
    ]


def test_a_test_is_found_by_its_title():
    shown = source_of_test("test/exam.js", SCRIPT, ["units", "scales"])

    assert shown.split("\n") == [
        "const assert = require('assert');",
        "describe('units', function () {",
        "  beforeEach(() => reset());",
        "  it('scales', function () {",
        "    assert.equal(f(2), 4);",
        "  });",
    ]


def test_nothing_is_shown_of_a_test_that_cannot_be_found():
    assert source_of_test("test/exam.js", SCRIPT, ["units", "made at run time"]) == ""
    assert source_of_test("test/exam.lua", "it('a')", ["a"]) == ""


def test_an_inherited_test_comes_with_the_class_that_ran_it_but_not_with_that_ones_tests():
    source = (
        "SECRET = 7\n"
        "class Shared:\n    def test_one(self):\n        assert f(self.n)\n"
        "class TestBig(Shared):\n    n = 99\n    def test_two(self):\n        assert f(SECRET)\n"
    )
    shown = source_of_test("test_exam.py", source, ["test_exam.TestBig", "test_one"])

    assert "n = 99" in shown and "f(self.n)" in shown
    assert "test_two" not in shown and "SECRET" not in shown


def test_several_tests_share_their_helpers_and_each_brings_the_subclass_that_ran_it():
    source = (
        "def wait(): ...\n"
        "class Mixin:\n    def test_one(self):\n        wait(self.lock())\n"
        "class Middle(Mixin):\n    def lock(self):\n        return 'middle'\n"
        "class TestDeep(Middle):\n    pass\n"
        "class TestFlat(Mixin):\n    def lock(self):\n        return 'flat'\n"
    )
    tests = [["exam.TestDeep", "test_one"], ["exam.TestFlat", "test_one"]]
    assert source_of_tests("test_exam.py", source, tests) == source.rstrip()
