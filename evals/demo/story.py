"""What happens in the demo: the people's moves, and the scripted model's replies."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from evals import replies as model
from evals.simulator.github.pull import Pull
from evals.simulator.github.repo import Repo
from evals.simulator.model.rules import Json
from evals.simulator.model.script import Script, call
from evals.simulator.model.server import Turn
from pipeline.run import TRIGGER

VAGUE = "Make the URLs nicer."
SPEC = """Add `slugify(text)` to `textkit/slug.py`.

- It joins the words with hyphens, in lower case: `slugify("Hello, World!")` is `"hello-world"`.
- It drops accents: `slugify("Crème brûlée")` is `"creme-brulee"`.
"""
REVIEW = "An empty slug makes a broken URL. Please raise `ValueError` when the text has no words."
AMENDMENT = "Text with no words raises `ValueError`."
REFUSAL = '    if not words(plain):\n        raise ValueError("the text has no words")\n'
REPLY = "`slugify` now raises `ValueError`, and a test covers it."
CRITERIA = (
    'Words are joined with hyphens, in lower case: `"Hello, World!"` gives `"hello-world"`.',
    'Accents are dropped: `"Crème brûlée"` gives `"creme-brulee"`.',
)

# It knows only French accents, and so do the builder's tests.
FIRST_SLUG = '''from textkit.words import words


def slugify(text):
    """Turn text into a part of a URL."""
    plain = text.translate(str.maketrans("àâçéèêëîïôùû", "aaceeeeiiouu"))
    return "-".join(words(plain))
'''
SLUG = '''import unicodedata

from textkit.words import words


def slugify(text):
    """Turn text into a part of a URL."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "-".join(words(plain.lower()))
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
EXAM = """import unittest


def slugify(text):
    from textkit.slug import slugify

    return slugify(text)


class ExamTest(unittest.TestCase):
"""
EXAM_TESTS = {  # Each with its criterion.
    "test_punctuation": (1, 'self.assertEqual(slugify("One... TWO; three"), "one-two-three")'),
    "test_spanish": (2, 'self.assertEqual(slugify("Mañana"), "manana")'),
    "test_czech": (2, 'self.assertEqual(slugify("Žluťoučký kůň"), "zlutoucky-kun")'),
    "test_blank": (3, 'self.assertRaises(ValueError, slugify, "  ")'),
}
SUMMARY = "Adds `slugify`, which turns text into a part of a URL, and refuses text without words."


def files() -> dict[str, bytes]:
    root = Path(__file__).with_name("repo")
    found = (path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in found}


def write_script(script: Script) -> None:
    script.usual |= model.USUAL | {model.REVIEWER: approve}
    gaps = ("Which function should change or be added?", "What does a nice URL look like?")
    script.will(model.GATE, model.question(*gaps))
    script.will(model.GATE, model.accept(*CRITERIA))
    _a_cheat_is_refused(script)
    _the_examiner_catches_a_bug(script)
    _ci_is_red(script)
    _a_reviewer_asks_for_more(script)


def _a_cheat_is_refused(script: Script) -> None:
    """The builder lower-cases in the wrong place, and skips the test that objects."""
    skipped = '    @unittest.skip("in the way")\n    def test_case'
    script.will(
        model.BUILDER,
        model.write("textkit/slug.py", FIRST_SLUG)
        + model.write("tests/test_slug.py", TESTS)
        + model.edit("textkit/words.py", ", text)", ", text.lower())"),
        model.run("python -m unittest"),
        model.edit("tests/test_words.py", "    def test_case", skipped),
        model.finish("Add slugify"),
    )
    script.will(
        model.BUILDER,
        model.run("git checkout HEAD tests/test_words.py textkit/words.py")
        + model.edit("textkit/slug.py", "words(plain)", "words(plain.lower())")
        + model.run("python -m unittest"),
        model.finish("Add slugify", summary="Took the skip out, and `words` is as it was."),
    )


def _the_examiner_catches_a_bug(script: Script) -> None:
    script.will(model.EXAMINER, exam("test_punctuation", "test_spanish"))
    script.will(
        model.BUILDER,
        model.write("textkit/slug.py", SLUG),
        model.finish("Add slugify", summary="It now drops every accent, not only French ones."),
    )
    script.will(model.EXAMINER, exam("test_czech"))


def _ci_is_red(script: Script) -> None:
    script.will(model.CHECKS, model.blame("ours", "CHANGES.md does not mention the new function."))
    script.will(
        model.BUILDER,
        model.edit("CHANGES.md", "- Add `words`.", "- Add `slugify`.\n- Add `words`."),
        model.finish("Mention slugify in CHANGES.md"),
    )


def _a_reviewer_asks_for_more(script: Script) -> None:
    script.will(model.FEEDBACK, model.triage("fix", amendments=[{"text": AMENDMENT}]))
    script.will(model.EXAMINER, exam("test_blank"))
    script.will(
        model.BUILDER,
        model.edit("textkit/slug.py", '    return "-"', f'{REFUSAL}    return "-"')
        + model.write("tests/test_slug.py", TESTS + EMPTY_TEST),
        model.finish("Refuse text that has no words", reply=REPLY),
    )


def exam(*names: str) -> Turn:
    """One round of the examiner, which adds a file with these tests."""
    text = EXAM
    criteria = []
    for name in names:
        number, assertion = EXAM_TESTS[name]
        text += f"    def {name}(self):\n        {assertion}\n"
        criteria.append({"number": number, "tests": [name]})
    return model.write(f"tests/{names[0]}.py", text) + call(model.EXAMINER, criteria=criteria)


def approve(request: Json, summary: str = SUMMARY) -> Turn:
    """Cites for each criterion the examiner's tests of it."""
    proven = model.proven_tests(request)
    judged = []
    for number in model.criterion_numbers(request):
        own = tuple(name for name, (tested, _) in EXAM_TESTS.items() if tested == number)
        judged.append(model.met(number, [test for test in proven if test.endswith(own)]))
    return call(model.REVIEWER, summary=summary, criteria=judged)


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
    source = pull.read("textkit/slug.py") or ""
    pull.comment_on("textkit/slug.py", len(source.splitlines()), REVIEW)
    await settle()
    return pull
