"""Recipes and prompts are files. The repository's come first, then the operator's, then the bundled ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import SandboxedEnvironment
from pydantic import PositiveInt

from pipeline.documents import Document, read_yaml
from pipeline.errors import UserError

BUNDLED = Path(__file__).parent.parent / "bundled"
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class Recipe(Document):
    description: str = ""
    prompt: str = ""
    model: Literal["worker", "fast"] = "worker"
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    max_tokens: PositiveInt = 32_000
    tools_add: tuple[str, ...] = ()
    tools_remove: tuple[str, ...] = ()


@dataclass(frozen=True)
class Library:
    repo: Mapping[str, bytes]  # The default branch's files.
    operator: Path
    protected: Collection[str] = ()  # Recipes that a repository may not replace.

    def recipe(self, name: str) -> Recipe:
        file = f"recipes/{name}.yaml"
        if name not in self.protected and f".frankie/{file}" in self.repo:
            return read_yaml(Recipe, self.repo[f".frankie/{file}"], f".frankie/{file}")
        for path in (self.operator / file, BUNDLED / file):
            if path.is_file():
                return read_yaml(Recipe, path.read_bytes(), str(path))
        raise UserError(f"There is no recipe {name!r}.")

    def system_prompt(self, recipe: Recipe) -> str:
        texts = {
            self.repo[path].decode("utf-8-sig", "replace"): path for path in INSTRUCTION_FILES if path in self.repo
        }
        return render("prompts/engine.md", recipe=recipe.prompt.strip(), instructions=texts)


def render(file: str, **values: Any) -> str:
    return _template(file).render(values).strip()


@cache
def _template(file: str) -> Template:
    return _JINJA.from_string((BUNDLED / file).read_text())
