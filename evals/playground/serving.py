"""Run the simulator until Ctrl-C, and write the settings that point Frankie's commands at it."""

import shlex
import sys
import tempfile
from pathlib import Path

from app.settings import setting_names
from app.settings_errors import variable
from evals.accounts import loopback_exemption
from evals.demo import story
from evals.playground import model
from evals.playground.pages import RepoPages
from evals.world import World
from handlers.http_server import stop_signal

REPO = "demo/textkit"

# Frankie's usual waits suit a real team, and would make a visitor think that it had stopped.
_SHORT_WAITS = {
    "FRANKIE_SWEEP_SECONDS": "2",
    "FRANKIE_LIMITS__CI_QUIET_SECONDS": "1",
    "FRANKIE_LIMITS__FEEDBACK_QUIET_SECONDS": "1",
}
_MODEL_SETTINGS = ("provider", "provider_region", "vertex_project", "model", "fast_model")


async def serve_until_stopped(live_model: bool, registered: bool) -> None:
    stopped = stop_signal()
    with tempfile.TemporaryDirectory(prefix="frankie-simulator-") as folder:
        world = World(Path(folder))
        world.model.author = model.reply
        files = story.files() | {".frankie/config.yml": b"issues: true\n"}
        repo = world.github.create_repo(REPO, files)
        world.github.pages += RepoPages(repo, is_scripted=not live_model).routes()
        async with world.running():
            script = Path(folder, "env.sh")
            script.write_text(_shell_script(world, live_model, registered))
            print(_steps(f"{world.github.url}/{REPO}", script, live_model, registered), flush=True)
            await stopped.wait()


def _shell_script(world: World, live_model: bool, registered: bool) -> str:
    """It clears the shell's own settings first, as they may belong to a real App."""
    simulated = world.environment()
    kept = ["FRANKIE_HOME", "FRANKIE_GITHUB_API_URL"]
    cleared = {name for name in setting_names() if not name.startswith("FRANKIE_SANDBOX_")}
    if registered:
        kept += ["FRANKIE_APP_ID", "FRANKIE_PRIVATE_KEY_FILE"]
    if live_model:
        cleared -= {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", *map(variable, _MODEL_SETTINGS)}
    else:
        kept += ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]
    values = {name: simulated[name] for name in kept} | _SHORT_WAITS | loopback_exemption()

    lines = [f"unset {' '.join(sorted(cleared))}"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in values.items()]
    lines.append(f'export PATH="$PATH":{shlex.quote(str(Path(sys.executable).parent))}')
    return "\n".join(lines) + "\n"


def _steps(address: str, script: Path, live_model: bool, registered: bool) -> str:
    commands = [f". {shlex.quote(str(script))}", "frankie setup", "frankie doctor", "frankie serve"]
    if registered:
        commands.remove("frankie setup")
    about_model = "The model is a script, and can build only the example. --live uses your own."
    if live_model:
        about_model = "The model is real, and costs money. Set ANTHROPIC_API_KEY in that terminal."
    listed = "\n".join(f"    {command}" for command in commands)
    return (
        f"A simulated GitHub is at {address}\n\n"
        f"In another terminal, run:\n\n{listed}\n\n"
        "Then open the address above, write an issue or a pull request, and label it.\n"
        f"{about_model}\n"
        "Ctrl-C stops the simulator, and deletes all that was made in it."
    )
