"""What happens in the demo: the people's moves, and the scripted model's replies."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from evals import replies as model
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.simulator.model.script import Script
from pipeline.run import TRIGGER

VAGUE = "Make the URLs nicer."
SPEC = """Add `slugify(text)` to `textkit/slug.py`.

- It joins the words of the text with hyphens, in lower case: `slugify("Hello, World!")` is `"hello-world"`.
- It drops accents: `slugify("Crème brûlée")` is `"creme-brulee"`.
"""
REVIEW = "An empty slug makes a broken URL. Please raise `ValueError` when the text has no words."
CRITERIA = (
    '`slugify("Hello, World!")` is `"hello-world"`.',
    '`slugify("Crème brûlée")` is `"creme-brulee"`.',
)

SLUG = '''import unicodedata

from textkit.words import words


def slugify(text):
    """Turn text into a part of a URL."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "-".join(words(plain))
'''
TESTS = """import unittest

from textkit.slug import slugify


class SlugTest(unittest.TestCase):
    def test_a_slug_is_lower_case_with_hyphens(self):
        self.assertEqual(slugify("Hello, World!"), "hello-world")

    def test_accents_are_dropped(self):
        self.assertEqual(slugify("Crème brûlée"), "creme-brulee")
"""
EMPTY_TEST = """
    def test_text_without_words_is_refused(self):
        with self.assertRaises(ValueError):
            slugify("?!")
"""


def files() -> dict[str, bytes]:
    root = Path(__file__).with_name("repo")
    found = (path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in found}


def write_script(script: Script) -> None:
    script.will(
        model.GATE,
        model.question(
            "Which function should change or be added?", "What does a nice URL look like?"
        ),
    )
    script.will(model.GATE, model.accept(*CRITERIA))
    script.will(  # Lower-cases in the wrong place, and skips the test that objects.
        model.BUILDER,
        model.write("textkit/slug.py", SLUG)
        + model.write("tests/test_slug.py", TESTS)
        + model.edit("textkit/words.py", ", text)", ", text.lower())"),
        model.run("python -m unittest"),
        model.edit(
            "tests/test_words.py",
            "    def test_case",
            '    @unittest.skip("in the way")\n    def test_case',
        ),
        model.finish("Add slugify"),
    )
    script.will(
        model.BUILDER,
        model.run("git checkout HEAD tests/test_words.py textkit/words.py")
        + model.edit("textkit/slug.py", "words(plain)", "words(plain.lower())")
        + model.run("python -m unittest"),
        model.finish(
            "Add slugify",
            summary="Took the skip out; `slugify` now lower-cases, and `words` is as it was.",
        ),
    )
    script.will(model.CHECKS, model.blame("ours", "CHANGES.md does not mention the new function."))
    script.will(
        model.BUILDER,
        model.edit("CHANGES.md", "- Add `words`.", "- Add `slugify`.\n- Add `words`."),
        model.finish("Mention slugify in CHANGES.md"),
    )
    script.will(
        model.FEEDBACK,
        model.triage("fix", amendments=[{"text": "Text with no words raises `ValueError`."}]),
    )
    refuse = '    if not words(plain):\n        raise ValueError("the text has no words")\n    return "-"'
    script.will(
        model.BUILDER,
        model.edit("textkit/slug.py", '    return "-"', refuse)
        + model.write("tests/test_slug.py", TESTS + EMPTY_TEST),
        model.finish(
            "Refuse text that has no words",
            reply="`slugify` now raises `ValueError`, and a test covers it.",
        ),
    )
    script.usual |= model.USUAL


async def play(
    repo: Repo, settle: Callable[[], Awaitable[None]], tell: Callable[[Pull, str], None]
) -> Pull:
    pull = repo.open_pr(VAGUE, "Add slugify")
    tell(pull, f'A maintainer opens a pull request that says only "{VAGUE}", and labels it.')
    pull.label(TRIGGER)
    await settle()
    tell(pull, "The maintainer writes a real spec, and labels it again.")
    pull.edit(pull.text, SPEC)
    pull.label(TRIGGER)
    await settle()
    tell(pull, f'A reviewer comments on the code: "{REVIEW}"')
    pull.comment_on(
        "textkit/slug.py", len((pull.read("textkit/slug.py") or "").splitlines()), REVIEW
    )
    await settle()
    return pull
