"""What a diff changes in the source's behaviour, and whether a given test can see it.

All of this is judged by names, and so is a guess. A run leaves the last word to a reader.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from guardrails.integrity import paths
from guardrails.integrity.definitions import CONSTRUCTOR, TOP_LEVEL, CodeToken, definitions, meaning
from guardrails.integrity.diff import FileEdit, RepoFiles
from guardrails.integrity.module_graph import ModuleGraph
from guardrails.integrity.syntax.terms import WORD, Function, Term, block, walk, with_users, words
from guardrails.regexes import regex

_MANIFEST = regex(r"(\.lock|go\.(mod|sum)|package(-lock)?\.json|requirements.*\.txt)$")
_NOT_THE_PRODUCT = regex(
    r"(^|/)(\.[^/]+|docs?|_?examples?|bench(mark|e)?s?)(/|$)|\.(md|rst|adoc|txt|toml|cfg|ini)$"
)
_STARTS_A_PROGRAM = {
    "subprocess",
    "Command",
    "cargo_bin",
    "execSync",
    "execFile",
    "spawnSync",
    "execa",
    "Open3",
}


class _Side:
    """The changed source files, as they are on one side of the diff."""

    def __init__(self, modules: Iterable[Term]) -> None:
        self.definitions = list(chain.from_iterable(map(definitions, modules)))
        self.code: dict[str, list[Term]] = {}
        for name, term in self.definitions:
            self.code.setdefault(name, []).append(term)

    def meaning(self, name: str) -> list[CodeToken]:
        meanings = sorted(map(meaning, self.code.get(name, [])))
        return list(chain.from_iterable(meanings))


class SourceDiff:
    """Nothing is parsed until a changed test asks."""

    def __init__(self, edits: Sequence[FileEdit], base: RepoFiles) -> None:
        self._parsed: list[FileEdit] = []
        self._unparsed: list[FileEdit] = []
        for edit in edits:
            if paths.belongs_to_tests(edit.path) or _NOT_THE_PRODUCT.search(edit.path):
                continue
            if paths.language_of(edit.path):
                self._parsed.append(edit)
            elif not _MANIFEST.search(edit.path):
                self._unparsed.append(edit)
        self._graph = ModuleGraph(base, {edit.path for edit in self._parsed})

    def alters_anything(self) -> bool:
        if self._modified or self.removed - self._renamed:
            return True
        return any(edit.removed for edit in self._unparsed)

    def reaches(self, used: set[str], test_path: str) -> bool:
        """Whether a test that uses these names can see changed behaviour."""
        if used & self._affected:
            return True
        if not self.alters_anything():
            return False
        if used & _STARTS_A_PROGRAM:
            return True
        here = self._after.code
        defined_elsewhere = {
            name for name in used if name not in here or CONSTRUCTOR.fullmatch(name)
        }
        edited = [edit for edit in (*self._parsed, *self._unparsed) if edit.removed]
        targets = self._affected | {paths.stem_of(edit.path) for edit in edited}
        targets.discard("exports")  # Every CommonJS module has the word.
        return self._graph.leads_to(test_path, defined_elsewhere, targets)

    def mentions(self, values: set[Term]) -> bool:
        """Whether the changed source gained or lost one of these literals, or a part of one."""
        texts = {value.text for value in values if value.kind != "const"} - {"", "0", "1"}
        if texts & self._changed_literals or (texts & self.added and texts & self.removed):
            return True
        long_literals = [literal for literal in self._changed_literals if len(literal) > 3]
        for text in texts:
            if len(text) > 3 and any(other in text or text in other for other in long_literals):
                return True
        return False

    @cached_property
    def added(self) -> set[str]:
        return self._after.code.keys() - self._before.code.keys()

    @cached_property
    def removed(self) -> set[str]:
        """The definitions, modules, parameters and members that the source no longer has."""
        modules = {paths.stem_of(edit.path) for edit in self._parsed if edit.deleted}
        declared: set[str] = set()
        for _, term in self._before.definitions:
            if not words(term) <= self._words_after:
                declared.update(_declared(term))
        return self._gone | modules | (declared - self._words_after)

    @cached_property
    def dropped(self) -> set[str]:
        """The removed names, and the options that shrunken code no longer mentions.

        A definition that lives on under another name is not among them.
        """
        options = set()
        for before, after in self._modified.values():
            if len(after) < len(before):
                options |= {text for kind, text in before if kind in ("str", "attr")}
        options = {text for text in options if len(text) > 2 and WORD.fullmatch(text)}
        return (self.removed | options - self._words_after) - self._succeeded

    @cached_property
    def _before(self) -> _Side:
        return _Side(edit.modules[0] for edit in self._parsed)

    @cached_property
    def _after(self) -> _Side:
        return _Side(edit.modules[1] for edit in self._parsed)

    @cached_property
    def _words_after(self) -> set[str]:
        return set(WORD.findall("\n".join(edit.after for edit in self._parsed)))

    @cached_property
    def _gone(self) -> set[str]:
        return self._before.code.keys() - self._after.code.keys() - {TOP_LEVEL}

    @cached_property
    def _renamed(self) -> set[str]:
        bodies = [self._after.meaning(name) for name in self.added]
        return {name for name in self._gone if self._before.meaning(name) in bodies}

    @cached_property
    def _succeeded(self) -> set[str]:
        """Definitions that live on under another name, whether or not they changed on the way."""
        successors = [set(self._after.meaning(name)) for name in self.added]
        found = set()
        for name in self._gone:
            was = set(self._before.meaning(name))
            if any(len(was & now) > 0.8 * len(was | now) for now in successors):
                found.add(name)
        return found

    @cached_property
    def _modified(self) -> dict[str, tuple[list[CodeToken], list[CodeToken]]]:
        """The definitions whose meaning changed, each before and after."""
        modified = {}
        for name, terms in self._before.code.items():
            if self._after.code.get(name, terms) != terms:
                before = self._before.meaning(name)
                after = self._after.meaning(name)
                if not self._differ_only_by_renames(before, after):
                    modified[name] = (before, after)
        return modified

    def _differ_only_by_renames(self, before: list[CodeToken], after: list[CodeToken]) -> bool:
        if len(before) != len(after):
            return False
        pairs = zip(before, after, strict=True)
        return all(old == new or old[1] in self._renamed for old, new in pairs)

    @cached_property
    def _affected(self) -> set[str]:
        changed = set(self._modified) | (self.removed - self._renamed)
        return with_users(changed, self._after.definitions)

    @cached_property
    def _changed_literals(self) -> set[str]:
        found: set[str] = set()
        for before, after in self._modified.values():
            old = Counter(before)
            new = Counter(after)
            found.update(text for kind, text in (old - new) + (new - old) if kind in ("str", "num"))
        for edit in self._unparsed:
            found.update(re.findall(r"\w[\w. ]*\w", f"{edit.added}\n{edit.removed}"))
        return found


def _declared(definition: Term) -> Iterator[str]:
    """The names of its functions and their parameters; outside a function, all its names."""
    for part in walk(definition, into_functions=True):
        if isinstance(part, Function):
            yield part.text
            yield from (one.text for one in walk(block(*part.parameters)) if one.kind == "name")
        elif part.kind == "name" and not isinstance(definition, Function):
            yield part.text
