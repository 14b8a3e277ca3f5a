"""Recipes, manuals and skills by name: the repository's, the operator's, then the bundled ones."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from pipeline.engine.catalog import TOOL_NAMES
from pipeline.engine.instructions import Instructions
from pipeline.engine.recipes import (
    BUNDLED,
    ForeignSkillHead,
    Manual,
    ManualHead,
    Recipe,
    RecipeProfile,
    Skill,
    SkillHead,
    overlaid,
)
from pipeline.engine.search_path import LibraryFile, SearchRoot, find, missing
from pipeline.errors import UserError
from pipeline.text.documents import read_yaml

# The other bundled recipes need a stage to run them.
GENERAL_RECIPES = ("frankie", "coding", "code-review")

_RECIPE = r"recipes/([^/]+)\.ya?ml"
_SKILL = r"skills/([^/]+)/SKILL\.md"


class Library:
    def __init__(
        self,
        repo: Mapping[str, bytes],
        operator: Path,
        protected: Collection[str] = (),
    ) -> None:
        """`repo` holds trusted files. It cannot replace `protected` recipes or what they extend."""
        self._protected = protected
        self._repo = SearchRoot.within(repo, ".frankie/")
        self._foreign = [
            SearchRoot.within(repo, ".claude/", "skills/"),
            SearchRoot.within(repo, ".agents/", "skills/"),
        ]
        self._roots = [self._repo, *self._foreign, SearchRoot.on_disk(operator), _bundled()]
        self._recipes = find(self._roots, _RECIPE)
        self._skills = find(self._roots, _SKILL)
        self.instructions = Instructions(repo)

    @property
    def recipe_names(self) -> list[str]:
        """The recipes that a person or a process can start."""
        bundled = find([_bundled()], _RECIPE)
        stages = bundled.keys() - GENERAL_RECIPES
        return sorted(self._recipes.keys() - stages)

    @property
    def skill_names(self) -> list[str]:
        return sorted(self._skills)

    def recipe(self, name: str) -> Recipe:
        if name not in self._recipes:
            raise UserError(missing("recipe", name, self.recipe_names))
        excluded = self._repo_recipe_paths() if name in self._protected else []
        return self._resolve(name, excluded, wanted_by="")

    def manuals(self, recipe: Recipe) -> dict[str, Manual]:
        """The recipe's manuals by name. Its own folders come first, then `manuals`."""
        files: dict[str, LibraryFile] = {}
        for folder in (*recipe.manual_paths, "manuals"):
            for name, found in self._manuals_in(folder).items():
                files.setdefault(name, found[0])

        manuals = {}
        for name in sorted(files):
            head, text = files[name].markdown(ManualHead)
            manuals[name] = Manual(head, text)
        return manuals

    def skill(self, name: str) -> Skill:
        if name not in self._skills:
            raise UserError(missing("skill", name, self._skills))
        file = self._skills[name][0]
        head: SkillHead | ForeignSkillHead
        tools: tuple[str, ...] = ()
        if self._is_foreign(file):
            head, text = file.markdown(ForeignSkillHead)
        else:
            head, text = file.markdown(SkillHead)
            tools = head.tools
        _require(file, "tools", "tool", tools, TOOL_NAMES)

        others = find([file.root], rf"skills/{re.escape(name)}/(?!SKILL\.md$)(.+)")
        paths = {path: found[0].path for path, found in others.items()}
        return Skill(name, head.description, tools, text, file.root.source, paths)

    def check(self) -> None:
        """Read all that was written for Frankie, so that a mistake shows before it matters."""
        for name, files in self._recipes.items():
            recipe = self.recipe(name)
            self.manuals(recipe)
            hooks = [part.post_completion_hook for part in _parts(recipe).values()]
            hooked = [hook.recipe for hook in hooks if hook]
            _require(files[0], "post_completion_hook.recipe", "recipe", hooked, self.recipe_names)
        for name, files in self._skills.items():
            if not self._is_foreign(files[0]):
                self.skill(name)

    def _resolve(self, name: str, excluded: Sequence[str], wanted_by: str) -> Recipe:
        """Read a recipe, laid over the one that it extends.

        A file that has been read is excluded, so a recipe that extends its own name builds on the
        next one in the look-up order.
        """
        files = [file for file in self._recipes.get(name, ()) if file.path not in excluded]
        if not files:
            problem = missing("other recipe", name, self._recipes.keys() - {name})
            raise UserError(f"{wanted_by}: extends: {problem}")
        file = files[0]
        recipe = read_yaml(Recipe, file.text, file.path)
        self._check_names(file, recipe)
        if not recipe.extends:
            return recipe
        base = self._resolve(recipe.extends, [*excluded, file.path], wanted_by=file.path)
        return overlaid(base, recipe)

    def _check_names(self, file: LibraryFile, recipe: Recipe) -> None:
        for prefix, part in _parts(recipe).items():
            _require(file, f"{prefix}tools_add", "tool", part.tools_add, TOOL_NAMES)
            _require(file, f"{prefix}tools_remove", "tool", part.tools_remove, TOOL_NAMES)
            _require(file, f"{prefix}skills", "skill", part.skills, self._skills)
        for folder in recipe.manual_paths:
            if not self._manuals_in(folder):
                problem = f"There is no manual in a folder {folder!r}."
                raise UserError(f"{file.path}: manual_paths: {problem}")

    def _repo_recipe_paths(self) -> list[str]:
        paths = []
        for files in find([self._repo], _RECIPE).values():
            paths += [file.path for file in files]
        return paths

    def _is_foreign(self, file: LibraryFile) -> bool:
        """Whether the file is in another agent's folder."""
        return any(file.root is root for root in self._foreign)

    def _manuals_in(self, folder: str) -> dict[str, list[LibraryFile]]:
        escaped = re.escape(folder.strip("/"))
        return find(self._roots, rf"{escaped}/([^/]+)\.md")


def _parts(recipe: Recipe) -> dict[str, RecipeProfile]:
    """The recipe and its profiles, each by the prefix of its keys in the file."""
    parts: dict[str, RecipeProfile] = {"": recipe}
    for mode, profile in recipe.profiles.items():
        parts[f"profiles.{mode}."] = profile
    return parts


def _require(
    file: LibraryFile,
    key: str,
    kind: str,
    names: Iterable[str],
    known: Collection[str],
) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{file.path}: {key}: {missing(kind, name, known)}")


@cache
def _bundled() -> SearchRoot:
    return SearchRoot.on_disk(BUNDLED)
