"""How much each line is worth. A sign of failure lends fading weight to the lines around it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import repeat

from pipeline.ci_log import tap
from pipeline.ci_log.signs import Sign, sign_of

_WEIGHT = {
    Sign.FAILED_TEST: 1.0,
    Sign.EXIT: 0.8,
    Sign.ERROR: 0.8,
    Sign.TROUBLE: 0.25,
    Sign.WARNING: 0.08,
    Sign.FRAME: 0.05,
}
# The share of weight that passes to the next line. Details follow an error, but precede an exit.
_AFTER_A_SIGN = 0.965
_THROUGH_ROUTINE = 0.7
_BEFORE_A_SIGN = 0.88
_BEFORE_AN_EXIT = 0.955
_ELSEWHERE = 0.3  # The share that a sign keeps, away from the tests that are known to fail.
# Any number but a lone 0: "Failures: 0" is not like the rest.
_NUMBER = re.compile(r"(?!(?<![\w.:])0(?![\w.:]))\d[\da-f]*")


def worth(lines: Sequence[str], failing: Collection[str]) -> list[float]:
    """Each line's worth to someone who wants to know why the job, or these tests, failed."""
    shapes = [_NUMBER.sub("1", line[:300]) for line in lines]
    signs = _signs(lines, shapes)
    end = end_of_failure(lines)
    own = list(_own_weights(shapes, signs, end))
    named = _lines_naming(failing, lines, signs)
    if named:
        own = list(_favouring(named, own, signs))

    repeats = Counter(shapes)
    worths = _spread(own, signs, end)
    for index, line in enumerate(lines):
        worths[index] *= _brevity(line, signs[index], repeats[shapes[index]])
    for index in _headings(lines, signs, end):
        worths[index] = 1
    return worths


def end_of_failure(lines: Sequence[str]) -> int:
    """The index of the line at which GitHub's runner marks the failure. Clean-up follows it."""
    errors = [index for index, line in enumerate(lines) if line.startswith("##[error]")]
    if errors:
        return errors[-1]
    if "Post job cleanup." in lines:
        return lines.index("Post job cleanup.")
    return len(lines) - 1


def _signs(lines: Sequence[str], shapes: list[str]) -> list[Sign]:
    """Each line's sign. Lines that differ only in their numbers are read once."""
    examples = dict(zip(shapes, lines, strict=True))
    by_shape = {shape: sign_of(line) for shape, line in examples.items()}
    signs = [by_shape[shape] for shape in shapes]
    for index in tap.irrelevant_lines(lines):
        signs[index] = Sign.ROUTINE
    return signs


def _own_weights(shapes: list[str], signs: list[Sign], end: int) -> Iterator[float]:
    """Each line's weight before it is spread. A repeat says less.

    Of many failures, the first and the last are shown in depth, rather than all by name.
    """
    totals = Counter(signs)
    seen: Counter[str | Sign] = Counter()
    for index, (shape, sign) in enumerate(zip(shapes, signs, strict=True)):
        seen[shape] += 1
        seen[sign] += 1
        from_edge = min(seen[sign], totals[sign] - seen[sign] + 1)
        nearness = 0.3
        if index <= end:
            nearness = 0.6 + 0.4 / (1 + (end - index) / 300)
        weight = _WEIGHT.get(sign, 0) * nearness
        yield weight / seen[shape] ** 0.5 / from_edge**0.25


def _lines_naming(tests: Collection[str], lines: Sequence[str], signs: list[Sign]) -> set[int]:
    """The indexes of the lines in which one of the tests is said to fail."""
    if not tests:
        return set()
    any_title = "|".join(map(re.escape, tests))
    title = re.compile(rf"(?<!\w)(?:{any_title})(?!\w)")
    named = set()
    for index, sign in enumerate(signs):
        if sign in (Sign.FAILED_TEST, Sign.ERROR) and title.search(lines[index]):
            named.add(index)
    return named


def _favouring(named: set[int], own: list[float], signs: list[Sign]) -> Iterator[float]:
    """The weights, raised from each named line until the next test's and lowered elsewhere.

    Passing tests log errors too, and old failures are no news.
    """
    heaviest = max(own[index] for index in named)
    is_within = False
    for index, (weight, sign) in enumerate(zip(own, signs, strict=True)):
        if index in named or sign in (Sign.FAILED_TEST, Sign.ROUTINE):
            is_within = index in named
        if is_within:
            yield weight / heaviest
        elif sign is Sign.EXIT:
            yield weight
        else:
            yield weight * _ELSEWHERE


def _spread(own: list[float], signs: list[Sign], end: int) -> list[float]:
    """Each line's weight, once its neighbours have lent it theirs."""
    exits = [weight if sign is Sign.EXIT else 0 for weight, sign in zip(own, signs, strict=True)]
    exits[end] = max(exits[end], 0.6)
    shares = [_THROUGH_ROUTINE if sign is Sign.ROUTINE else _AFTER_A_SIGN for sign in signs]
    after = _fading(own, shares)
    before = _fading(reversed(own), repeat(_BEFORE_A_SIGN))
    before_exit = _fading(reversed(exits), repeat(_BEFORE_AN_EXIT))
    return list(map(max, after, reversed(before), reversed(before_exit)))


def _fading(weights: Iterable[float], shares: Iterable[float]) -> list[float]:
    faded = []
    carried = 0.0
    for weight, share in zip(weights, shares, strict=False):
        carried = max(weight, carried * share)
        faded.append(carried)
    return faded


def _brevity(line: str, sign: Sign, repeats: int) -> float:
    """A factor for how much a line says for its bytes. Long, routine and repeated ones say less."""
    routine = 0.5 if sign is Sign.ROUTINE else 1
    repeated = repeats**0.1 if sign is Sign.PLAIN and len(line) > 8 else 1
    length = max(1, len(line) / 80) ** 0.4
    return float(routine / repeated / length)


def _headings(lines: Sequence[str], signs: list[Sign], end: int) -> list[int]:
    """The indexes of the job's name, and of the command that failed."""
    headings = [index for index in range(end) if signs[index] is Sign.HEADING]
    names = [index for index in headings if lines[index].startswith("Complete job name")]
    return names + headings[-1:]
