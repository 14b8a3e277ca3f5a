import pytest

from pipeline.profile.stale import stale_notes
from tests.pipeline.profile.repos import as_bytes, package

REPO = {
    "src/cart/total.py": "",
    "Makefile": "lint:\n\truff check\ntest-%:\n\tpytest\n",
    "package.json": package({"test:unit": "mocha"}),
    ".gitignore": "generated/\n",
}


def notes(text: str, path: str = "AGENTS.md") -> tuple[str, ...]:
    return stale_notes(as_bytes({**REPO, path: text}))


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("Prices live in `src/cart/price.py`.", "`src/cart/price.py`"),
        ("Read [the rules](src/rules.md#top).", "`src/rules.md`"),
        ("Look in `src/basket/`.", "`src/basket/`"),
        ("Run `python src/seed.py --all`.", "`src/seed.py`"),
        ("Run `make check`.", "the make target `check`"),
        ("```sh\r\n$ npm run lint\r\n```", "the script `lint`"),
        ("Run `pnpm test:all`.", "the script `test:all`"),
    ],
)
def test_what_is_gone_is_named_with_its_line(text: str, gone: str) -> None:
    [note] = notes(f"# Notes\n{text}")
    assert note.startswith(f"AGENTS.md:{3 if text.startswith('```') else 2} names {gone}")


@pytest.mark.parametrize(
    "text",
    [
        "See `src/cart/total.py`, `cart/total.py` and `./src/cart/`.",
        "Run `make lint && make test-fast`, then `npm run test:unit` and `pnpm install`.",
        "Create `src/cart/tax.py`.",
        "Tests go in `src/<name>/a.py`, `src/my_module.py` or `src/**/*.py`.",
        "Look at `src/generated/api.py`, `origin/main`, `acme/tools.js` and [this](https://example.com/src/a.md).",
        "Please make sure of it.\n```python\nmake thing\n```",
    ],
)
def test_what_exists_or_need_not_exist_raises_no_alarm(text: str) -> None:
    assert notes(text) == ()


def test_skills_are_read_but_other_documents_are_not() -> None:
    assert len(notes("Run `make check`.", ".claude/skills/ship/SKILL.md")) == 1
    assert notes("Run `make check`.", "README.md") == ()
