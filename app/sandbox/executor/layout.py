"""The sandbox's folders, and the variables that its programs see."""

import os
import shutil
from pathlib import Path

_FIXED = {
    "GIT_AUTHOR_NAME": "frankie",
    "GIT_AUTHOR_EMAIL": "frankie",
    "GIT_COMMITTER_NAME": "frankie",
    "GIT_COMMITTER_EMAIL": "frankie",
    "LANG": "C.UTF-8",
    "CI": "true",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "USER": "frankie",
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "PYTHONDONTWRITEBYTECODE": "1",
}


class Layout:
    """The folders work, env, home and tmp under `root`.

    Set-up and later work must see them at the same paths, as installed programs hold those paths.
    """

    def __init__(self, root: str, env: dict[str, str]) -> None:
        self.root = Path(root)
        self.work = self.root / "work"
        self.installed = self.root / "env"
        self.tmp = self.root / "tmp"
        self.env = _variables(self.root, env)
        self.bash = self._find("bash")
        self.git = self._find("git")

    def _find(self, program: str) -> str:
        return shutil.which(program, path=self.env["PATH"]) or program


def _variables(root: Path, given: dict[str, str]) -> dict[str, str]:
    """Point each package manager at the folder env, which is all that outlives set-up."""
    env = root / "env"
    homes = {
        "VIRTUAL_ENV": f"{env}/venv",
        "UV_PROJECT_ENVIRONMENT": f"{env}/venv",
        "npm_config_prefix": f"{env}/node",
        "COREPACK_HOME": f"{env}/corepack",
        "CARGO_HOME": f"{env}/cargo",
        "GOPATH": f"{env}/go",
        "GEM_HOME": f"{env}/gems",
        "MAVEN_USER_HOME": f"{env}/maven-wrapper",
        "MAVEN_OPTS": f"-Dmaven.repo.local={env}/maven",
        # Gradle locks what it reads, so each sandbox needs a copy.
        "GRADLE_USER_HOME": f"{root}/work/.gradle/home",
        "PRE_COMMIT_HOME": f"{env}/pre-commit",
        "HOME": f"{root}/home",
        "TMPDIR": f"{root}/tmp",
    }
    path = [f"{env}/{tool}/bin" for tool in ("venv", "node", "cargo", "go", "gems")]
    path.append(given.get("PATH", os.defpath))
    return homes | _FIXED | given | {"PATH": ":".join(path)}
