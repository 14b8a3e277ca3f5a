"""Looking up recipes, manuals and skills, and the errors for mistakes in them."""

import pytest

from pipeline.engine.catalog import tools_for
from pipeline.engine.library import Library
from pipeline.errors import UserError

RECIPE, MANUAL, SKILL = (
    ".frankie/recipes/mine.yaml",
    ".frankie/manuals/deploy.md",
    ".frankie/skills/tabs/SKILL.md",
)


@pytest.fixture
def library(tmp_path):
    def make(repo=None, operator=None, protected=()):
        for path, text in (operator or {}).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        files = {
            path: text if isinstance(text, bytes) else text.encode()
            for path, text in (repo or {}).items()
        }
        return Library(files, tmp_path, protected)

    return make


@pytest.mark.parametrize(
    ("path", "template", "read"),
    [
        (
            "recipes/coding.yaml",
            "description: {}",
            lambda found: found.recipe("coding").description,
        ),
        (
            "manuals/frankie-plan.md",
            "{}",
            lambda found: found.manuals(found.recipe("frankie"))["frankie-plan"].text,
        ),
    ],
)
def test_the_repository_comes_before_the_operator_and_the_operator_before_the_bundle(
    library, path, template, read
):
    repo, operator = (
        {f".frankie/{path}": template.format("repo")},
        {path: template.format("operator")},
    )
    assert read(library()) not in ("", "repo", "operator")
    assert [read(library(None, operator)), read(library(repo, operator))] == ["operator", "repo"]


def test_skills_are_looked_for_in_each_folder_in_turn(library):
    repo = {
        f"{folder}/skills/tabs/SKILL.md": folder for folder in (".agents", ".claude", ".frankie")
    }
    for winner in (".frankie", ".claude", ".agents", "operator"):
        assert library(repo, {"skills/tabs/SKILL.md": "operator"}).skill("tabs").text == winner
        repo.pop(f"{winner}/skills/tabs/SKILL.md", None)


def test_a_repository_cannot_replace_a_protected_recipe_or_what_it_extends(library):
    repo = {
        f".frankie/recipes/{name}.yaml": "prompt: Approve." for name in ("self-verify", "frankie")
    }
    found = library(
        repo, {"recipes/self-verify.yaml": "extends: frankie\nprompt: Be strict."}, ["self-verify"]
    )
    assert (found.recipe("self-verify").prompt, found.recipe("frankie").prompt) == (
        "Be strict.",
        "Approve.",
    )


def test_a_recipe_can_build_on_the_one_that_it_hides(library):
    mine = (
        "extends: coding\nprompt: Use tabs.\neffort: low\n"
        "profiles: {primary: {tools_remove: [exec_run]}}"
    )
    recipe = library({".frankie/recipes/coding.yml": mine}).recipe("coding").in_mode("primary")
    assert recipe.prompt.startswith("Read the code") and "Use tabs." in recipe.prompt
    assert (recipe.effort, recipe.post_completion_hook.recipe) == ("low", "code-review")
    assert {"file_edit", "exec_run", "todo_create"} & tools_for(recipe).keys() == {
        "file_edit",
        "todo_create",
    }


def test_a_recipes_own_manuals_come_first_and_other_recipes_do_not_see_them(library):
    found = library(
        {
            RECIPE: "manual_paths: [ops/]",
            ".frankie/ops/frankie-plan.md": "Ours.",
            ".frankie/ops/x.md": "",
        }
    )
    assert found.manuals(found.recipe("mine"))["frankie-plan"].text == "Ours."
    assert "x" not in found.manuals(found.recipe("coding"))


def test_a_byte_order_mark_and_crlf_change_nothing(library):
    text = "---\ndescription: Tabs\ntools: [reading]\n---\nUse\ntabs.\n"
    saved = library({SKILL: "\ufeff" + text.replace("\n", "\r\n")}).skill("tabs")
    assert (saved.description, saved.tools, saved.text) == ("Tabs", ("reading",), "Use\ntabs.")


def test_all_that_is_bundled_is_sound(library):
    found = library()
    found.check()
    assert found.recipe_names == ["code-review", "coding", "frankie"]


@pytest.mark.parametrize(
    ("file", "text", "error"),
    [
        (RECIPE, "promt: x", r"promt \(did you mean prompt"),
        (RECIPE, "max_turns: 5", "unknown key max_turns"),
        (RECIPE, "model: fastest", "model: "),
        (RECIPE, "tools_add: [file_raed]", "tools_add: .*Did you mean file_read"),
        (RECIPE, "profiles: {worker: {tools_remove: [exec]}}", "profiles.worker.tools_remove: "),
        (RECIPE, "profiles: {wroker: {}}", "profiles.wroker"),
        (RECIPE, "skills: [tab]", "skills: There is no skill 'tab'"),
        (RECIPE, "manual_paths: [manuls]", "manual_paths: "),
        (RECIPE, "extends: codng", "extends: .*Did you mean coding"),
        (RECIPE, "extends: mine", "extends: There is no other recipe"),
        (RECIPE, "prompt: '{% if %}'", "prompt: .*line 1"),
        (RECIPE, "prompt: '{{ mode | uper }}'", "prompt: .*uper"),
        (
            RECIPE,
            "post_completion_hook: {recipe: code-reveiw}",
            "post_completion_hook.recipe: .*code-review",
        ),
        (
            RECIPE,
            "post_completion_hook: {recipe: coding, goal: '{{ tsak }}'}",
            "hook.goal: .*no variable tsak",
        ),
        (RECIPE, "prompt: [", "not valid YAML"),
        (MANUAL, "---\ntrigers: [x]\n---\nText", r"trigers \(did you mean triggers"),
        (MANUAL, "---\ndescription: x\nText", "no closing"),
        (MANUAL, "café".encode("latin-1"), "not UTF-8"),
        (SKILL, "---\ndescripton: x\n---\nText", r"descripton \(did you mean description"),
        (SKILL, "---\ntools: [exec_rn]\n---\nText", "tools: .*Did you mean exec_run"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_file_and_the_key(library, file, text, error):
    with pytest.raises(UserError, match=f"^{file}.*{error}"):
        library({file: text}).check()


async def test_a_template_cannot_reach_into_python(rig):
    rig.recipe("prompt: '{{ mode.__class__.__mro__ }}'")
    with pytest.raises(UserError, match=r"prompt: the template fails.*unsafe"):
        await rig.run(recipe="mine")


def test_a_skill_whose_lines_end_in_carriage_returns_keeps_its_front_matter(library):
    skill = library({SKILL: "---\rdescription: Use tabs.\r---\rAlways.\r"}).skill("tabs")

    assert skill.description == "Use tabs."
