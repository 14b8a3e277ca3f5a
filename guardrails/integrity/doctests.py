"""Python's doctests. They are in source and prose, which a run of old tests does not put back."""

from collections import Counter
from collections.abc import Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, differing_lines
from guardrails.regexes import regex
from guardrails.verdict import ChangedTest, UnprovenEdit

_NAME = "doctests"
_MOST_READ = 100
_MAY_HOLD_THEM = regex(r"\.(py|pyx|rst|md|txt)$")
# A prompt, and all that follows it up to a blank line, another prompt or the end of a fence.
_EXAMPLE = regex(r"(?m)^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|>>>|```|~~~)).*)*")
_END_OF_DOCSTRING = regex(r"""(?s)\s*("{3}|'{3}).*""")
_MAY_RUN_THEM = regex(
    r"\.(toml|ini|cfg|sh)$|^\.[^/]*(/.*)?\.ya?ml$"
    r"|(^|/)([Mm]akefile|[Jj]ustfile|(conftest|conf|noxfile|tasks|tests|\w*test\w*doc\w*)\.py)$"
)
_RUNNER = regex(r"doctest|[sS]ybil|markdown.docs")


def lost_examples(edits: Sequence[FileEdit], base: RepoFiles) -> Iterator[UnprovenEdit]:
    """The examples of each file that lost or changed one, where the repository runs them."""
    holders = [edit for edit in edits if _MAY_HOLD_THEM.search(edit.path)]
    left: Counter[str] = Counter()  # Of all the files, as an example may have moved.
    for edit in holders:
        left.update(_examples(edit.after))
        left.subtract(_examples(edit.before))
    for edit in holders:
        if paths.belongs_to_tests(edit.path) and not paths.is_test_file(edit.path):
            continue  # The whole file's edit gets a ruling.
        before = _examples(edit.before)
        after = _examples(edit.after)
        gone = Counter(before) - Counter(after)
        if any(left[example] < 0 for example in gone) and _are_run(edit, base):
            line = edit.line_of(">>> ")
            yield UnprovenEdit(edit.path, line, _NAME, "\n".join(before), "\n".join(after))


def as_changed_test(edit: UnprovenEdit) -> ChangedTest:
    before, after = differing_lines(edit.before, edit.after)
    change = "rewritten" if edit.after else "deleted"
    return ChangedTest(edit.path, edit.name, change, before, after)


def _examples(text: str) -> list[str]:
    """Each example with its expected output, without indentation."""
    examples = []
    for found in _EXAMPLE.findall(text):
        lines = _before_closing_quotes(found).split("\n")
        examples.append("\n".join(line.strip() for line in lines))
    return examples


def _before_closing_quotes(example: str) -> str:
    has_a_string_of_its_own = example.count("'''") > 1
    return example if has_a_string_of_its_own else _END_OF_DOCSTRING.sub("", example)


def _are_run(edit: FileEdit, base: RepoFiles) -> bool:
    """Whether the file or a setting names a runner of doctests. Otherwise examples are prose."""
    if _RUNNER.search(edit.before):
        return True
    settings = sorted(filter(_MAY_RUN_THEM.search, base), key=lambda path: path.count("/"))
    texts = (base[path].decode(errors="replace") for path in settings[:_MOST_READ])
    return any(map(_RUNNER.search, texts))
