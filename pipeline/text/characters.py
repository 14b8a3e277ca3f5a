"""Characters that nobody sees: those that shape the text around them stay, and the rest go."""

import re

_TERMINAL_ESCAPES = re.compile(
    r"\x1b\[[0-9;?]*[ -/]*[@-~]"  # Colours and moves.
    r"|\x1b[()][A-Z0-9]"  # A choice of character set.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Links and titles.
)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_INVISIBLE_RUN = re.compile(
    "[\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0"
    "\U000e0000-\U000e01ef]+"
)

# A variation selector picks a glyph, and a joiner ties letters or emoji together or parts them.
_SHAPING = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]?[\u200c\u200d\u180e]?")

# Marks, embeddings and isolates. Overrides are not among them, as they disguise what a line says.
_DIRECTION = re.compile("[\u061c\u200e\u200f\u202a-\u202c\u2066-\u2069]")
_MOST_DIRECTION_MARKS = 3
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05f4\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

# Thai, Lao, Burmese and Khmer end their words with a space of no width.
_WORD_BREAK = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]\u200b")

# Three flags are a black flag followed by their region's code in invisible letters.
_INVISIBLE_LETTERS = {letter: 0xE0000 + letter for letter in range(128)}
_FLAGS = frozenset(
    f"\N{WAVING BLACK FLAG}{region}\x7f".translate(_INVISIBLE_LETTERS)
    for region in ("gbeng", "gbsct", "gbwls")
)


def without_escapes(text: str) -> str:
    """The text without a terminal's codes for colours, moves and links."""
    return _TERMINAL_ESCAPES.sub("", text)


def without_invisible(text: str, mark: str = "") -> str:
    """The text with `mark` in place of each run of characters that has no effect on its look.

    Persian, Hebrew and emoji need invisible characters, one or two at a time. A longer run, or
    one in plain English, can only carry a message past the person who approves the text.
    """
    text = _CONTROLS.sub(mark, _TERMINAL_ESCAPES.sub(mark, text))
    has_right_to_left = bool(_RIGHT_TO_LEFT.search(text))

    def replacement(run: re.Match[str]) -> str:
        before = text[max(0, run.start() - 1) : run.start()]
        after = text[run.end() : run.end() + 1]
        return run[0] if _has_effect(before, run[0], after, has_right_to_left) else mark

    return _INVISIBLE_RUN.sub(replacement, text)


def _has_effect(before: str, run: str, after: str, has_right_to_left: bool) -> bool:
    if before + run in _FLAGS or _WORD_BREAK.fullmatch(before + run):
        return True
    if has_right_to_left:
        run = _DIRECTION.sub("", run, count=_MOST_DIRECTION_MARKS)
        if not run:
            return True
    is_in_plain_english = (before + after).isascii()
    return bool(_SHAPING.fullmatch(run)) and not is_in_plain_english
