"""A running process: its job, its journal, and the recipe, skills and tools that it has now."""

from dataclasses import replace

from pipeline.engine import catalog
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Journal
from pipeline.engine.recipes import Mode
from pipeline.engine.tool_context import StoredResults, SubWorkers, ToolContext
from pipeline.engine.tools import Tool
from pipeline.engine.workspace import Workspace

MAX_DEPTH = 2  # A sub-worker's sub-worker starts no more.


class AgentState:
    def __init__(
        self,
        engine: Engine,
        job: Job,
        journal: Journal,
        workspace: Workspace,
        sub_workers: SubWorkers,
    ) -> None:
        self.engine = engine
        self.job = job
        self.journal = journal
        self.process = journal.process
        self.workspace = workspace
        self.mode: Mode = "worker" if job.parent else "primary"
        self.recipe = engine.library.recipe(job.recipe).in_mode(self.mode)
        self.tools: dict[str, Tool] = {}
        self.context = ToolContext(
            process=self.process,
            workspace=workspace,
            plan=self.process.plan,
            deadline=engine.deadline,
            timeouts=engine.timeouts,
            results=StoredResults(engine.store, engine.lease),
            recipes=engine.library,
            sub_workers=sub_workers,
            notify=engine.watcher.notice,
        )
        self.refresh_tools()
        if self.tools.keys() & catalog.named(["manuals"]):
            self.context.manuals = engine.library.manuals(self.recipe)

    def now(self) -> float:
        return self.engine.deadline.clock.now()

    def refresh_tools(self) -> None:
        """Work out the skills and the tools again, as a person can change skills at any time."""
        loaded = self.context.skills
        skills = {}
        for name in (*self.recipe.skills, *self.job.skills):
            skills[name] = loaded.get(name) or self.engine.library.skill(name)

        recipe = self.recipe
        if self.job.depth >= MAX_DEPTH:
            removed = (*recipe.tools_remove, "processes")
            recipe = recipe.model_copy(update={"tools_remove": removed})

        self.tools = catalog.tools_for(recipe, list(skills.values()), self.job.defaults)
        for tool in self.job.tools:
            self.tools[tool.name] = tool
        self.context.skills = skills
        self.context.tools = self.tools

    def new_messages(self) -> dict[str, str]:
        """The messages in the inbox that the model has not been sent, by id."""
        return {id: text for id, text in self.job.inbox.items() if id not in self.process.inbox}

    def _inherited_sets(self) -> list[str]:
        """The tool sets that a sub-worker gets only if this process has them."""
        return [name for name in self.job.defaults if name == "browser"]

    def child_job(self, id: str, recipe: str, task: str) -> Job:
        """The job of a sub-worker or a hook, which starts from this workspace as it is now."""
        return replace(
            self.job,
            id=id,
            recipe=recipe,
            task=task,
            open_sandbox=self.workspace.open_sandbox,
            patch=self.workspace.patch,
            tools=(),
            inbox={},
            skills=(),
            defaults=(*catalog.DEFAULTS, *self._inherited_sets()),
            parent=self.process.id,
            depth=self.job.depth + 1,
            wake_patch=None,
        )
