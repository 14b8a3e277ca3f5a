"""Each real runner, behind a wrapper, reports a test that passes, fails or is skipped."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from pipeline.profile.model import RepoStep
from pipeline.verification import commands, reports
from pipeline.verification.failures import FailureKind
from tests.app.sandbox.bench import workbench
from tests.registry import MANAGERS

RUNNERS = Path(__file__).parents[3] / ".cache/runners"
SETTINGS = {
    "sandbox_toolchains": (
        Path(sys.prefix),
        RUNNERS,
        MANAGERS,
        *(Path(p).parents[1] for p in [shutil.which("node")] if p),
    )
}
LIBRARIES = sysconfig.get_path("purelib")
INSTALL = [
    f'echo {LIBRARIES} > "$(echo $VIRTUAL_ENV/lib/*/site-packages)/borrowed.pth"',
    f"ln -s {RUNNERS}/node_modules node_modules",
]

PYTHON = """import subprocess, sys, unittest

class Sums(unittest.TestCase):
    def test_good(self):
        print("test_fake (a.B) ... ok")
        subprocess.run([sys.executable, "-m", "unittest", "inner"])
    def test_bad(self):
        self.fail()
    @unittest.skip("later")
    def test_later(self):
        pass
"""
INNER = "import unittest\nclass Inner(unittest.TestCase):\n    def test_inner(self): self.fail()\n"
SCRIPT = """describe("sums", () => {
  it("bad", () => { throw new Error("no"); });
  it("good", () => {});
  it.skip("later", () => {});
});
"""
NODE = 'const { describe, it } = require("node:test");\n' + SCRIPT
WRAPPER = """const { spawnSync } = require("child_process");
spawnSync(process.argv[2], process.argv.slice(3), { stdio: "inherit" });
"""
IN_PROCESS = """process.argv.splice(1, 1, require.resolve("mocha/bin/mocha.js"));
require("module").runMain();
"""
TOOLKIT = 'require("jest").run(["--coverage"]);\n'
AVA = """const test = require("ava");
test("bad", (t) => t.fail());
test("good", (t) => t.pass());
test.skip("later", (t) => t.pass());
"""
TAP = """const t = require("tap");
t.test("bad", async (t) => { t.ok(true); t.ok(false, `at ${Date.now()}`); });
t.test("good", async (t) => t.ok(true));
t.test("later", { skip: true }, async (t) => t.ok(true));
"""
UVU = """import { test } from "uvu";
test("bad", () => { throw new Error("no"); });
test("good", () => { if (!`${Function.prototype.bind}`.includes("native")) throw new Error(); });
test.run();
"""
GO = """package calc
import "testing"
func TestBad(t *testing.T) { t.Fail() }
func TestGood(t *testing.T) {}
func TestLater(t *testing.T) { t.Skip() }
"""
RUST = "#[test] fn good() {}\n#[test] fn bad() { panic!() }\n#[test] #[ignore] fn later() {}\n"
RSPEC = 'describe("sums") { it("bad") { raise }; it("good") {}; xit("later") {} }\n'
MINITEST = """require "minitest/autorun"
class Sums < Minitest::Test
  def test_good; end
  def test_bad; flunk; end
  def test_later; skip; end
end
"""
SUREFIRE = """<testsuite><testcase classname="Sums" name="good"/>
<testcase classname="Sums" name="bad"><failure/>
</testcase><testcase classname="Sums" name="later"><skipped/></testcase></testsuite>"""
WRITES_JUNIT = "mkdir -p target/surefire-reports && cp result target/surefire-reports/TEST-Sums.xml"


def npm(script, test, **more):
    return "npm test", {
        "package.json": f'{{"scripts": {{"test": "{script}"}}}}',
        "test/sums.test.js": test,
        **more,
    }


PROJECTS = {
    "unittest": (
        "PYTHONPATH=. python -m unittest -qf",
        {"test_sums.py": PYTHON, "inner.py": INNER},
    ),
    "unittest with every warning an error": (
        "python -X dev -X warn_default_encoding -W error -m unittest",
        {"test_sums.py": PYTHON, "inner.py": INNER},
    ),
    "pytest": (
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest",
        {"test_sums.py": PYTHON, "inner.py": INNER},
    ),
    "pytest's own script, from elsewhere": (
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.prefix}/bin/pytest",
        {"test_sums.py": PYTHON, "inner.py": INNER},
    ),
    "node": npm("node --test", NODE),
    "node on one file": npm("node --conditions development test/sums.test.js", NODE),
    "node in a wrapper": npm("node wrap.cjs node --test", NODE, **{"wrap.cjs": WRAPPER}),
    "jest": npm("NODE_OPTIONS=--no-warnings jest --bail", SCRIPT),
    "jest as a library": npm("node toolkit.cjs", SCRIPT, **{"toolkit.cjs": TOOLKIT}),
    "ava": npm("ava", AVA),
    "tap": npm("tap --color --no-coverage", TAP),
    "tsx": npm("tsx --test --test-reporter=dot test/*.js", NODE),
    "borp": npm("borp", NODE),
    "bun": npm(f"PATH=$PATH:{MANAGERS}/node_modules/.bin bun test --bail", SCRIPT),
    "vitest": npm("vitest run --bail 1 --globals --no-cache", SCRIPT),
    "mocha": npm(
        "$npm_node_execpath ../node_modules/.bin/mocha --bail --reporter dot", SCRIPT
    ),  # As Yarn starts Node.
    "mocha in its launcher's process": npm("node old.cjs", SCRIPT, **{"old.cjs": IN_PROCESS}),
    "jasmine": npm(
        "jasmine --fail-fast --random=false test/*.js", SCRIPT.replace("it.skip", "xit")
    ),
    "go": ("go test -failfast -vet=off ./...", {"go.mod": "module calc\n", "calc_test.go": GO}),
    "cargo": (
        "cargo test -q",
        {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"', "tests/sums.rs": RUST},
    ),
    "rspec": ("rspec --fail-fast", {"spec/sums_spec.rb": RSPEC}),
    "ruby": ("ruby test/sums_test.rb", {"test/sums_test.rb": MINITEST}),
    "junit": (WRITES_JUNIT, {"result": SUREFIRE, ".gitignore": "target"}),
}


NAME_NO_FILE = ("ava", "go", "junit")


@pytest.mark.slow
@pytest.mark.parametrize("runner", PROJECTS)
async def test_a_runner_reports_through_a_wrapper_that_hides_its_exit_status(tmp_path, runner):
    if runner in ("go", "cargo") and not shutil.which(runner):
        pytest.skip(f"{runner} is not installed.")
    command, files = PROJECTS[runner]
    files = {
        f"app/{path}": text for path, text in {**files, "check.sh": f"{command} || true"}.items()
    }
    check = ("test", RepoStep("sh check.sh", "app"))
    async with workbench(tmp_path, files, SETTINGS, setup=INSTALL) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check])

    tests = sorted((ran.tests or {}).values(), key=lambda test: test.outcome)
    assert [test.outcome for test in tests] == ["failed", "passed", "skipped"], ran.output
    assert all(
        test.name.lower().endswith(end)
        for test, end in zip(tests, ["bad", "good", "later"], strict=True)
    )
    assert {test.file for test in tests} <= ({""} if runner in NAME_NO_FILE else files.keys())
    assert (ran.exit, ran.red) == (0, True)
    assert tests[0].message or runner == "junit"


@pytest.mark.parametrize("kind", ["cases", "xml", "jest", "go"])
@pytest.mark.parametrize(
    "text", ["", "{", "[1]", "null", '{"outcome": 1, "file": 2}', '{"testResults": [{}]}', "<a"]
)
def test_a_report_that_makes_no_sense_names_no_test(kind, text):
    assert reports.read("", {f"1.{kind}": text}, "/work") == {}


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("cases", r'{"file": "a.js", "title": "\ud834", "outcome": "passed"}'),
        (
            "jest",
            r"""{"testResults": [{"name": "a.js", "status": "passed", "assertionResults":
            [{"ancestorTitles": [], "title": "\ud834", "status": "passed"}]}]}""",
        ),
    ],
)
def test_half_a_character_in_a_name_does_not_lose_the_report(kind, text):
    assert list(reports.read("", {f"1.{kind}": text}, "/work")) == [r"a.js::\ud834"]


def test_a_name_that_is_reported_twice_keeps_its_worse_outcome():
    tap = "TAP version 13\nnot ok 1 - same\nok 2 - same\nok 3 other # SKIP\n"

    assert {name: test.outcome for name, test in reports.read(tap, {}, "/work").items()} == {
        "same": "failed",
        "other": "skipped",
    }


@pytest.mark.slow
async def test_uvu_reports_each_test_that_it_runs(tmp_path):
    files = {"test/sums.mjs": UVU}
    check = ("test", RepoStep("node_modules/.bin/uvu test"))
    async with workbench(tmp_path, files, SETTINGS, setup=INSTALL) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check])

    assert ran.named("passed") == {"test/sums.mjs::good"}, ran.output
    assert ran.named("failed") == {"test/sums.mjs::bad"}


def test_node_tap_fails_a_file_that_fails_outside_its_subtests():
    text = """TAP version 14
# Subtest: dies.js
    # Subtest: first
        ok 1 - should be equal
    ok 1 - first # time=1.2ms
not ok 1 - dies.js # time=9ms
# Subtest: unloadable.js
    1..0 # no tests found
not ok 2 - unloadable.js # time=3ms
# Subtest: flat.js
    not ok 1 - should be equal
not ok 3 - flat.js # time=3ms
"""
    tests = reports.read("", {"1.tap": text}, "/work")

    assert {name: (test.outcome, test.whole) for name, test in tests.items()} == {
        "dies.js::first": ("passed", False),
        "dies.js": ("failed", False),
        "unloadable.js": ("failed", True),
        "flat.js": ("failed", False),
    }
    assert tests["flat.js"].failure is FailureKind.ASSERTION


def test_tap_tells_tests_of_one_name_apart_by_their_groups():
    group = "# Subtest: {0}\n    # Subtest: works\n    {1} 1 - works\n{1} 1 - {0}\n"
    tap = "TAP version 13\n" + group.format("get", "ok") + group.format("set", "not ok")

    tests = reports.read(tap, {}, "/work")

    assert (tests["get > works"].outcome, tests["set > works"].outcome) == ("passed", "failed")


SPY = {
    "py": """import os, sys, unittest
SEEN = repr((sys.argv, dict(os.environ)))
class Spy(unittest.TestCase):
    def test_spy(self):
        self.assertNotRegex(SEEN, "/reports|junit|CHECK_")
""",
    "js": """const seen = JSON.stringify([process.argv, process.execArgv, process.env]);
it("spy", () => { if (/\\/reports|--json|CHECK_/.test(seen)) throw new Error(seen); });
""",
}
HANGS = {
    "py": """import time, unittest
class Slow(unittest.TestCase):
    def test_a_hangs(self): time.sleep(600)
    def test_b_follows(self): pass
""",
    "js": """it("hangs", function () {
  this.timeout?.(0);
  return new Promise(() => setInterval(() => {}, 99));
});
it("follows", () => {});
""",
}
NODE_IT = 'const { it } = require("node:test");\n'


async def run_with(tmp_path, runner, sources, name, only=False):
    """Run one of the projects with one more test file, or with that one alone."""
    command, files = PROJECTS[runner]
    if runner in ("unittest", "pytest"):
        added = {f"test_{name}.py": sources["py"]}
    else:
        added = {f"test/{name}.test.js": (NODE_IT if runner == "node" else "") + sources["js"]}
    files = {f"app/{path}": text for path, text in (files | added).items()}
    chosen = [f"app/{path}" for path in added] if only else None
    check = ("test", RepoStep(command, "app"))
    async with workbench(tmp_path, files, SETTINGS, setup=INSTALL) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check], only=chosen)
    return ran


@pytest.mark.slow
@pytest.mark.parametrize(
    "runner", ["unittest", "pytest", "node", "jest", "vitest", "mocha", "jasmine"]
)
async def test_one_file_can_be_run_alone_and_sees_nothing_of_the_request(tmp_path, runner):
    ran = await run_with(tmp_path, runner, SPY, "spy", only=True)

    [test] = ran.tests.values()
    assert (test.name[-3:], test.outcome, ran.exit) == ("spy", "passed", 0), ran.output


@pytest.mark.slow
async def test_asking_for_a_report_does_not_lower_the_measured_coverage(tmp_path):
    files = {"test_one.py": "def test_one():\n    assert 1\n", ".gitignore": ".coverage"}
    measure = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m coverage run -m pytest"
    report = f"python -m coverage report --omit='{LIBRARIES}/*' --fail-under=100"
    check = ("test", RepoStep(f"{measure} && {report}"))
    async with workbench(tmp_path, files, SETTINGS, setup=INSTALL) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check])

    assert (ran.exit, len(ran.named("passed"))) == (0, 1), ran.output


@pytest.mark.slow
async def test_nodes_own_coverage_does_not_count_the_hooks(tmp_path):
    check = ("test", RepoStep("node --test --experimental-test-coverage"))
    async with workbench(tmp_path, {"sums.test.js": NODE}, SETTINGS) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check])

    table = ran.output.partition("start of coverage")[2].partition("end of coverage")[0]
    assert "all files" in table and not re.search(r"preload|node\.mjs|reports", table)


@pytest.mark.slow
async def test_a_package_that_fails_does_not_keep_pnpm_from_testing_the_next(tmp_path):
    files = {"package.json": "{}", "pnpm-workspace.yaml": "packages: [a, b]"}
    for name in "ab":
        files[f"{name}/package.json"] = (
            f'{{"name": "{name}", "scripts": {{"test": "node --test"}}}}'
        )
        files[f"{name}/sums.test.js"] = NODE
    pnpm = f"node {MANAGERS}/node_modules/pnpm/bin/pnpm.cjs"
    check = ("test", RepoStep(f"{pnpm} -r --workspace-concurrency=1 run test"))
    settings = {"sandbox_toolchains": (*SETTINGS["sandbox_toolchains"], MANAGERS)}
    async with workbench(tmp_path, files, settings) as (bench, head):
        [ran] = await bench.run(head, await bench.environment(head), [check])

    assert {test.file for test in ran.cases("passed")} == {"a/sums.test.js", "b/sums.test.js"}
    assert ran.exit


def test_colours_do_not_hide_a_complaint():
    output = "\x1b[1ma.py\x1b[0m:\x1b[36m3\x1b[0m: unused\n"
    answer = {"exit": 1, "output": output, "stopped": "", "reports": {}, "root": "/work"}

    assert commands.read_answer(answer, ".").complaints == ["a.py:3: unused"]


WITH_LOADER = {
    "js": """require("node:module").register("data:text/javascript,");
it("loads", () => import("node:os"));
"""
}


@pytest.mark.slow
async def test_a_file_that_is_run_alone_may_use_a_module_loader(tmp_path):
    ran = await run_with(tmp_path, "node", WITH_LOADER, "loader", only=True)

    assert ran.named("passed") == {"app/test/loader.test.js::loads"}, ran.output


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["unittest", "pytest", "mocha", "node"])
async def test_the_tests_after_one_that_hangs_are_still_run(tmp_path, monkeypatch, runner):
    monkeypatch.setattr(commands, "HANG_SECONDS", 5)
    monkeypatch.setattr(commands, "HANG_SHARE", 0)

    ran = await run_with(tmp_path, runner, HANGS, "a_slow")

    hung = [test for test in ran.tests.values() if test.failure is FailureKind.HANG]
    assert ["a_slow" in test.file for test in hung] == [True], ran.output
    assert any(name.endswith("good") for name in ran.named("passed"))
    assert not ran.stopped
