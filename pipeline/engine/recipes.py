"""What people write for the engine: recipes, manuals, skills and their templates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt

from pipeline.errors import UserError
from pipeline.text.documents import FileModel

BUNDLED = Path(__file__).parent.parent / "bundled"

Mode = Literal["worker", "primary"]

_JINJA = ImmutableSandboxedEnvironment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def _checked(names: set[str], source: str) -> str:
    """Return the template if it compiles and uses only these variables."""
    try:
        used = meta.find_undeclared_variables(_JINJA.parse(source))
        _compile(source)
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of the template: {error.message}") from error
    unknown = used - names
    if unknown:
        known = ", ".join(sorted(names))
        raise ValueError(f"the template has no variable {min(unknown)}; it has {known}")
    return source


_PROMPT_VARIABLES = {"recipe", "mode", "tools"}
_GOAL_VARIABLES = {"task", "final_text", "files", "diff"}

PromptTemplate = Annotated[str, AfterValidator(partial(_checked, _PROMPT_VARIABLES))]
GoalTemplate = Annotated[str, AfterValidator(partial(_checked, _GOAL_VARIABLES))]


class Hook(FileModel):
    recipe: str
    trigger: Literal["natural", "terminate", "both"] = "natural"
    max_rounds: NonNegativeInt = 1
    goal: GoalTemplate = ""
    only_if_changed: bool = False
    # An outcome with these values does not wake the worker.
    settled_by: dict[str, str] = {}  # noqa: RUF012


class RecipeProfile(FileModel):
    """What a recipe can also say for one mode alone."""

    prompt: PromptTemplate = ""
    tools_add: tuple[str, ...] = ()
    tools_remove: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    post_completion_hook: Hook | None = None


class Recipe(RecipeProfile):
    description: str = ""
    extends: str = ""
    model: Literal["worker", "fast"] = "worker"
    effort: Literal["low", "medium", "high", "xhigh", "max"] = "medium"
    max_tokens: int = Field(32_000, ge=1, le=128_000)
    compact_at: int = Field(150_000, ge=5000)  # Tokens.
    manual_paths: tuple[str, ...] = ()
    profiles: dict[Mode, RecipeProfile] = {}  # noqa: RUF012

    def in_mode(self, mode: Mode) -> Self:
        return overlaid(self, self.profiles.get(mode, RecipeProfile()))


P = TypeVar("P", bound=RecipeProfile)


def overlaid(base: P, over: RecipeProfile) -> P:
    """`base` with what `over` sets. Prompts and lists are added to; other values are replaced."""
    changes: dict[str, Any] = {}
    for key in over.model_fields_set:
        old = getattr(base, key)
        new = getattr(over, key)
        if key == "prompt":
            changes[key] = f"{old.strip()}\n\n{new.strip()}".strip()
        elif key == "profiles":
            changes[key] = _overlaid_profiles(old, new)
        elif isinstance(new, tuple):
            changes[key] = old + new
        else:
            changes[key] = new
    return base.model_copy(update=changes)


def _overlaid_profiles(
    base: Mapping[Mode, RecipeProfile],
    over: Mapping[Mode, RecipeProfile],
) -> dict[Mode, RecipeProfile]:
    profiles = dict(base)
    for mode, profile in over.items():
        below = base.get(mode, RecipeProfile())
        profiles[mode] = overlaid(below, profile)
    return profiles


class ManualHead(FileModel):
    description: str = ""
    triggers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manual:
    head: ManualHead
    text: str


class SkillHead(FileModel):
    """The keys of the SKILL.md convention, and `tools`."""

    name: str = ""
    description: str = ""
    tools: tuple[str, ...] = ()
    license: Any = None
    compatibility: Any = None
    metadata: Any = None
    # Names other agents' tools, so it grants nothing.
    allowed_tools: Any = Field(None, alias="allowed-tools")


class ForeignSkillHead(FileModel):
    """A skill in another agent's folder may have that agent's own keys."""

    model_config = ConfigDict(extra="ignore")
    description: str = ""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    tools: tuple[str, ...]
    text: str
    source: Mapping[str, bytes]
    files: Mapping[str, str]  # Its other files: the path in the skill, and the path in `source`.


def render(file: str, **values: Any) -> str:
    """Render a bundled template."""
    return _bundled(file).render(values).strip()


def fill(template: str, where: str, **values: Any) -> str:
    """Render a person's template."""
    try:
        return _compile(template).render(values).strip()
    except Exception as error:  # A template can raise whatever its expressions do.
        raise UserError(f"{where}: the template fails: {error}") from error


@cache
def _bundled(file: str) -> Template:
    return _JINJA.from_string((BUNDLED / file).read_text())


@lru_cache(128)
def _compile(source: str) -> Template:
    return _JINJA.from_string(source)
