"""A real sandbox on a small repository, with no pull request."""

import subprocess
from contextlib import aclosing, asynccontextmanager, closing

from app.git.clone import Clone, Remote
from app.git.plumbing import git
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from pipeline.ports.sandbox import Source
from pipeline.profile.model import Profile, RepoStep
from pipeline.verification.check_runner import CheckRunner


def commit(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    git = (
        "git -c user.name=test -c user.email=test@localhost "
        "-c core.autocrlf=false -c commit.gpgsign=false"
    )
    subprocess.run(
        f"git init -q && {git} add -A && {git} commit -qm files", shell=True, cwd=folder, check=True
    )


@asynccontextmanager
async def workbench(folder, files=None, settings=None, **commands):
    """Yields the workbench, whose profile is `commands`, and the commit."""
    commit(folder / "repo", files or {"README.md": ""})
    steps = {kind: _steps(given) for kind, given in commands.items()}
    chosen = Settings.model_construct(home=folder / "home", **settings or {})
    head = git(folder / "repo", "rev-parse", "HEAD").decode().strip()
    with closing(Bubblewrap(chosen)) as sandboxes:
        clone = Clone(sandboxes.scratch / "clone")
        await clone.fetch(Remote(str(folder / "repo/.git")), {"tried": head})
        yield CheckRunner(sandboxes, clone, "local/repo", Profile(**steps)), head


def _steps(given):
    return tuple(RepoStep(step) if isinstance(step, str) else step for step in given)


def sandbox(bench, tree, environment=None):
    return aclosing(bench.sandboxes.open(Source.of(bench.repo, tree), environment))
