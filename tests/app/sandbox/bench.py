"""A real sandbox on a small repository, with no pull request."""

import subprocess
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

from app.local_workbench import local_workbench
from app.settings import Settings
from pipeline.ports.sandbox import Source
from pipeline.profile.model import Profile, RepoStep


def commit(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    git = "git -c user.name=test -c user.email=test@localhost -c core.autocrlf=false -c commit.gpgsign=false"
    subprocess.run(f"git init -q && {git} add -A && {git} commit -qm files", shell=True, cwd=folder, check=True)


@asynccontextmanager
async def workbench(folder, files=None, settings=None, **commands):
    """Yields the workbench, whose profile is `commands`, and the commit."""
    commit(folder / "repo", files or {"README.md": ""})
    steps = {kind: tuple(RepoStep(s) if isinstance(s, str) else s for s in given) for kind, given in commands.items()}
    chosen = Settings.model_construct(home=folder / "home", **settings or {})
    async with local_workbench(chosen, folder / "repo") as (bench, head):
        yield replace(bench, profile=Profile(**steps)), head


def sandbox(bench, tree, environment=None):
    return aclosing(bench.sandboxes.open(Source(tree, partial(bench.repo.bundle, tree)), environment))
