"""Commands that keep running, and the browser."""

import base64
import io

import pytest
from PIL import Image

from evals.replies import run, write
from evals.simulator.model.rules import images
from evals.simulator.model.script import call, say
from pipeline.engine.toolbox.browser import has_pages

DONE = call("task_complete", summary="Done.")
SERVE = call("exec_start", command="python3 -u -m http.server 8000 --bind 127.0.0.1")
FETCH = run("(exec 3<>/dev/tcp/127.0.0.1/8000; printf 'GET /calc.py HTTP/1.0\\n\\n' >&3; cat <&3)")
OPEN = {"action": "open", "target": "http://localhost:8000/"}

PAGE = """<body style="background: blue"><input aria-label="Name"><h1></h1>
<button onclick="document.querySelector('h1').append('Hi ' + document.querySelector('input').value);
console.error('clicked')">Greet</button>"""


async def test_a_server_outlives_its_call_until_it_is_stopped(rig):
    output, stop = call("exec_output", id=1), call("exec_stop", id=1)
    await rig.run(SERVE, FETCH, output, stop, FETCH + call("exec_output", id=2), DONE)
    assert rig.told(1).endswith("[Command 1 is listening]")
    assert "def add" in rig.told(2)
    assert "GET /calc.py" in rig.told(3) and "Serving" not in rig.told(3)
    assert "has ended. Stopped as asked." in rig.told(4)
    assert "Connection refused" in rig.told(5) and "There is no command 2" in rig.told(5)


async def test_a_command_that_ends_at_once_says_so(rig):
    await rig.run(call("exec_start", command="echo no such port; exit 3"), DONE)
    assert rig.told() == "no such port\n[Command 1 has ended with exit status 3]"


async def test_after_a_resume_the_model_is_told_once_that_its_processes_are_gone(rig):
    await rig.run(SERVE, say("Which port?"))
    await rig.run(run("true"), DONE, inbox={"1": "Any."})
    told = ["commands that you started" in rig.told(number) for number in range(4)]
    assert told == [False, False, True, False]


async def test_a_recipe_that_may_not_run_commands_may_not_start_any(rig):
    rig.recipe("extends: coding\ntools_remove: [exec_run]")
    await rig.run(DONE, recipe="mine", defaults=["browser"])
    assert not rig.tools() & {"exec_start", "browser"}


@pytest.mark.slow
async def test_the_browser_acts_on_a_page_and_shows_it(rig):
    greet = [
        {"action": "type", "target": 'role=textbox[name="Name"]', "value": "Ada"},
        {"action": "click", "target": "text=Greet"},
    ]
    await rig.run(
        write("index.html", PAGE) + SERVE + call("browser", steps=[OPEN]),
        run("true") + call("browser", steps=greet, screenshot=True),
        call("browser", steps=[{"action": "open", "target": "file:///etc/passwd"}]),
        DONE,
        defaults=["browser"],
    )
    assert '- button "Greet"' in rig.told(1)
    assert '- heading "Hi Ada"' in rig.told(2) and "Console error: clicked" in rig.told(2)
    [image] = images(rig.requests[2]["messages"][-1]["content"])
    screenshot = Image.open(io.BytesIO(base64.b64decode(image["source"]["data"])))
    assert (screenshot.size, screenshot.getpixel((640, 700))) == ((1280, 800), (0, 0, 255))
    assert "Only pages on loopback" in rig.told(3)


@pytest.mark.parametrize(
    ("path", "shows"),
    [
        ("src/App.tsx", True),
        ("shop/templates/cart.html", True),
        ("docs/_templates/layout.html", False),
        ("src/__tests__/render.tsx", False),
        ("lib/server.ts", False),
    ],
)
def test_only_a_product_with_pages_has_something_to_show(path, shows):
    assert has_pages([path]) is shows
