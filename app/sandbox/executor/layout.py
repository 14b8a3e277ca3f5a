"""The sandbox's folders, and the variables that its programs see."""

import os
import shutil
from pathlib import Path


class Layout:
    """`root` holds the folders work, env, home and tmp. Set-up and later work must see them at the same paths."""

    def __init__(self, root: str, env: dict[str, str]) -> None:
        self.root, self.work, self.installed = Path(root), Path(root, "work"), Path(root, "env")
        self.tmp, self.env = Path(root, "tmp"), _environment(self.root, env)
        self.bash, self.git = (
            shutil.which(name, path=self.env["PATH"]) or name for name in ("bash", "git")
        )


def _environment(root: Path, given: dict[str, str]) -> dict[str, str]:
    """Each package manager installs into the folder env, which is all that outlives set-up."""
    env, venv = root / "env", root / "env/venv"
    homes = {
        "VIRTUAL_ENV": venv,
        "UV_PROJECT_ENVIRONMENT": venv,
        "npm_config_prefix": env / "node",
        "COREPACK_HOME": env / "corepack",
        "CARGO_HOME": env / "cargo",
        "GOPATH": env / "go",
        "GEM_HOME": env / "gems",
        "MAVEN_USER_HOME": env / "maven-wrapper",
        "GRADLE_USER_HOME": root
        / "work/.gradle/home",  # Gradle locks what it reads, so each sandbox needs a copy.
        "PRE_COMMIT_HOME": env / "pre-commit",
        "HOME": root / "home",
        "TMPDIR": root / "tmp",
    }
    names = {
        f"GIT_{role}_{part}": "frankie"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    path = [
        *(f"{env}/{tool}/bin" for tool in ("venv", "node", "cargo", "go", "gems")),
        given.get("PATH", os.defpath),
    ]
    return {
        **{name: str(folder) for name, folder in homes.items()},
        **names,
        "LANG": "C.UTF-8",
        "CI": "true",
        "NO_COLOR": "1",
        "TERM": "dumb",
        "USER": "frankie",
        "UV_NO_SYNC": "1",
        "UV_OFFLINE": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "PYTHONDONTWRITEBYTECODE": "1",
        "MAVEN_OPTS": f"-Dmaven.repo.local={env}/maven",
        **given,
        "PATH": ":".join(path),
    }
