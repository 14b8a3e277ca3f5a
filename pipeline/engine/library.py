"""Recipes, manuals and skills by name. The repository's come first, then the operator's, then the bundled ones."""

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
    Skill,
    SkillHead,
    overlaid,
)
from pipeline.engine.search_path import File, SearchRoot, find, missing
from pipeline.errors import UserError
from pipeline.text.documents import read_yaml

GENERAL_RECIPES = (
    "frankie",
    "coding",
    "code-review",
)  # The other bundled ones need a stage to run them.

_RECIPE = r"recipes/([^/]+)\.ya?ml"


class Library:
    def __init__(
        self, repo: Mapping[str, bytes], operator: Path, protected: Collection[str] = ()
    ) -> None:
        """`repo` holds trusted files. It may not replace the `protected` recipes, or any that they extend."""
        self._repo, self._protected = SearchRoot.within(repo, ".frankie/"), protected
        self._foreign = [
            SearchRoot.within(repo, f"{folder}/", "skills/") for folder in (".claude", ".agents")
        ]
        self._shelves = [self._repo, *self._foreign, SearchRoot.on_disk(operator), _bundled()]
        self._recipes, self._skills = (
            find(self._shelves, _RECIPE),
            find(self._shelves, r"skills/([^/]+)/SKILL\.md"),
        )
        self.instructions = Instructions(repo)

    @property
    def recipe_names(self) -> list[str]:
        """Those that a person or a process can start."""
        stages = find([_bundled()], _RECIPE).keys() - GENERAL_RECIPES
        return sorted(self._recipes.keys() - stages)

    @property
    def skill_names(self) -> list[str]:
        return sorted(self._skills)

    def recipe(self, name: str) -> Recipe:
        if name not in self._recipes:
            raise UserError(missing("recipe", name, self.recipe_names))
        barred = [
            file for files in self._recipes.values() for file in files if file.shelf is self._repo
        ]
        return self._recipe(
            name, [file.path for file in barred] if name in self._protected else [], ""
        )

    def manuals(self, recipe: Recipe) -> dict[str, Manual]:
        """The recipe's own folders come first, then `manuals`."""
        folders = reversed([*recipe.manual_paths, "manuals"])
        files = {
            name: found[0] for folder in folders for name, found in self._manuals_in(folder).items()
        }
        return {name: Manual(*files[name].markdown(ManualHead)) for name in sorted(files)}

    def skill(self, name: str) -> Skill:
        if name not in self._skills:
            raise UserError(missing("skill", name, self._skills))
        file = self._skills[name][0]
        foreign = any(file.shelf is shelf for shelf in self._foreign)
        head, text = file.markdown(ForeignSkillHead if foreign else SkillHead)
        tools = head.tools if isinstance(head, SkillHead) else ()
        _require(file, "tools", "tool", tools, TOOL_NAMES)
        others = find([file.shelf], rf"skills/{re.escape(name)}/(?!SKILL\.md$)(.+)")
        paths = {path: found[0].path for path, found in others.items()}
        return Skill(name, getattr(head, "description", ""), tools, text, file.shelf.source, paths)

    def check(self) -> None:
        """Read all that was written for Frankie, so that a mistake shows now and not when it is first needed."""
        for name, (file, *_) in self._recipes.items():
            recipe = self.recipe(name)
            self.manuals(recipe)
            hooks = [part.post_completion_hook for part in (recipe, *recipe.profiles.values())]
            named = [hook.recipe for hook in hooks if hook]
            _require(file, "post_completion_hook.recipe", "recipe", named, self.recipe_names)
        for name, (file, *_) in self._skills.items():
            if not any(file.shelf is shelf for shelf in self._foreign):
                self.skill(name)

    def _recipe(self, name: str, used: Sequence[str], wanted_by: str) -> Recipe:
        """A recipe that extends its own name builds on the next one in the look-up order."""
        file = next((file for file in self._recipes.get(name, ()) if file.path not in used), None)
        if file is None:
            raise UserError(
                f"{wanted_by}: extends: "
                + missing("other recipe", name, self._recipes.keys() - {name})
            )
        recipe = self._checked(file, read_yaml(Recipe, file.text, file.path))
        return (
            overlaid(self._recipe(recipe.extends, [*used, file.path], file.path), recipe)
            if recipe.extends
            else recipe
        )

    def _checked(self, file: File, recipe: Recipe) -> Recipe:
        for at, part in {
            "": recipe,
            **{f"profiles.{mode}.": part for mode, part in recipe.profiles.items()},
        }.items():
            _require(file, f"{at}tools_add", "tool", part.tools_add, TOOL_NAMES)
            _require(file, f"{at}tools_remove", "tool", part.tools_remove, TOOL_NAMES)
            _require(file, f"{at}skills", "skill", part.skills, self._skills)
        for folder in recipe.manual_paths:
            if not self._manuals_in(folder):
                raise UserError(
                    f"{file.path}: manual_paths: There is no manual in a folder {folder!r}."
                )
        return recipe

    def _manuals_in(self, folder: str) -> dict[str, list[File]]:
        return find(self._shelves, rf"{re.escape(folder.strip('/'))}/([^/]+)\.md")


def _require(file: File, key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{file.path}: {key}: {missing(kind, name, known)}")


@cache
def _bundled() -> SearchRoot:
    return SearchRoot.on_disk(BUNDLED)
