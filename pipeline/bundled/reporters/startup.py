"""Runs at the start of each Python in a check, and has pytest and unittest report their tests.

Each test writes one line of JSON as it starts and one as it ends, so a run that is cut short
still tells how far it got. No argument or variable is involved, as tests could see those.
This runs in the repository's Python, which may be as old as 3.7.
"""

# ruff: noqa: PTH100, PTH103, PTH106, PTH110, PTH118, PTH120, PTH123
# Importing pathlib would slow down every start.

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow down every start.
if TYPE_CHECKING:
    from typing import Any

# Coverage tools would count this file as the project's, unless it has no name that they can find.
HOOKS = os.path.dirname(globals().pop("__file__"))
REPORTS = os.path.dirname(HOOKS)
WORK = os.path.join(os.path.dirname(REPORTS), "work")
MESSAGE_LIMIT = 4000


def hide_variables() -> None:
    """Take out of the environment what Frankie added, so that no test sees it."""
    added = {
        "PATH": HOOKS + "/bin",
        "PYTHONPATH": HOOKS + "/python",
        "NODE_OPTIONS": "--require=" + HOOKS + "/preload.cjs",
        "RUBYOPT": "-r" + HOOKS + "/startup.rb",
    }
    for name, addition in added.items():
        if addition in os.environ.get(name, ""):
            rest = os.environ.pop(name).replace(addition + ":", "").replace(addition, "")
            rest = rest.strip(" :")
            if rest:
                os.environ[name] = rest


def is_under_a_runner() -> bool:
    """Whether this process, or one above it, runs tests already.

    A runner that a test starts is none of the repository's tests.
    """
    pid = str(os.getpid())
    while pid != "0":
        if os.path.exists(REPORTS + "/runners/" + pid):
            return True
        try:
            with open("/proc/" + pid + "/stat", "rb") as stat:
                pid = stat.read().rpartition(b")")[2].split()[1].decode()
        except OSError:
            break
    return False


class AskedTests:
    """The tests that Frankie has asked for."""

    def __init__(self) -> None:
        import json

        with open(HOOKS + "/selection.json", "rb") as file:
            asked = json.load(file)
        self.is_narrowed = asked["only"] is not None
        self.files = {os.path.join(WORK, path) for path in asked["only"] or ()}
        self.skipped = set(asked["skip"])

    def has_file(self, path: str) -> bool:
        return not self.is_narrowed or os.path.abspath(path) in self.files


class Report:
    """The report of one run. It holds on to its functions, as tests patch the modules."""

    def __init__(self) -> None:
        import json

        self._encode = json.JSONEncoder().encode
        self._write = os.write
        self._marker = REPORTS + "/runners/" + str(os.getpid())
        os.makedirs(self._marker, exist_ok=True)
        path = REPORTS + "/" + str(os.getpid()) + ".cases"
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def add(self, test: dict[str, Any], outcome: str, message: str = "") -> None:
        line = dict(test, outcome=outcome, message=message)
        self._write(self._file, self._encode(line).encode() + b"\n")

    def plan(self, count: int) -> None:
        """Say how many tests will run, so that a suite which is far too long is noticed early."""
        self.add({"count": count}, "planned")

    def close(self) -> None:
        os.close(self._file)
        os.rmdir(self._marker)


def with_stack(message: str, files: list[str]) -> str:
    """A failure's message, and the innermost of the repository's files in its traceback."""
    paths = [os.path.abspath(file) for file in files]
    own = [path for path in paths if path.startswith(WORK) and "/site-packages/" not in path]
    stack = "\n    at " + own[-1] if own else ""
    return message[:MESSAGE_LIMIT] + stack


def pytest_name(node_id: str) -> str:
    """A test's name as pytest's JUnit report has it, so that the two reports agree."""
    address, bracket, case = node_id.partition("[")
    path, *titles = address.split("::")
    module = path[:-3] if path.endswith(".py") else path
    module = module.replace("/", ".")
    if not titles:
        return module
    group = ".".join([module, *titles[:-1]])
    return group + "::" + titles[-1] + bracket + case


def pytest_message(report: Any) -> str:
    import re

    text = report.longreprtext
    files = re.findall(r"(?m)^(\S+\.py):\d+:", text)
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return with_stack(str(crash.message), files)
    lines = text.splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return with_stack("\n".join(errors or lines[-20:]), files)


class PytestSelector:
    """A pytest plugin that leaves out the tests which were not asked for."""

    def __init__(self, selection: AskedTests) -> None:
        self.selection = selection

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._is_wanted(item)]

    def _is_wanted(self, item: Any) -> bool:
        path = getattr(item, "path", None) or item.fspath
        is_skipped = pytest_name(item.nodeid) in self.selection.skipped
        return self.selection.has_file(str(path)) and not is_skipped


class PytestFileSelector(PytestSelector):
    """From pytest 7 on, the files that were not asked for are not even imported."""

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if collection_path.suffix != ".py" or collection_path.name == "__init__.py":
            return None
        return None if self.selection.has_file(str(collection_path)) else True


class PytestReporter:
    """A pytest plugin that writes the report."""

    def __init__(self, selection: AskedTests) -> None:
        self.selection = selection
        self.report = Report()
        self.root = ""
        self._is_planned = False

    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # One failure must not hide the next.
        config.option.continue_on_collection_errors = True
        config.option.maxfail = 0

    def pytest_collection_finish(self, session: Any) -> None:
        self.report.plan(len(session.items))

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """Under pytest-xdist only the workers collect, and each finds all the tests."""
        if not self._is_planned:
            self._is_planned = True
            self.report.plan(len(ids))

    # As `pytest.hookimpl` would mark it. Without xdist, pytest would refuse an unknown hook.
    vars(pytest_xdist_node_collection_finished).update(pytest_impl={"optionalhook": True})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.add(self._describe(nodeid), "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._describe(report.nodeid)
        if report.failed:
            test["in_setup"] = report.when == "setup"
            self.report.add(test, "failed", pytest_message(report))
        elif report.skipped:
            self.report.add(test, "skipped")
        elif report.passed and report.when == "call":
            self.report.add(test, "passed")

    def pytest_collectreport(self, report: Any) -> None:
        test = dict(self._describe(report.nodeid), whole=True)
        if report.failed:
            self.report.add(test, "failed", pytest_message(report))
        elif report.skipped:
            self.report.add(test, "skipped")

    def pytest_sessionfinish(self, session: Any) -> None:
        # Too few tests, or too little coverage, must not stop the commands that follow.
        is_partial = self.selection.is_narrowed or self.selection.skipped
        if is_partial and session.exitstatus in (1, 5):
            session.exitstatus = 0

    def _describe(self, node_id: str) -> dict[str, Any]:
        path = node_id.partition("::")[0]
        return {"name": pytest_name(node_id), "file": os.path.join(self.root, path)}


def instrument_pytest() -> None:
    module: Any = sys.modules["_pytest.config"]
    get_config = module.get_config

    def get_config_with_plugins(*arguments: Any, **keywords: Any) -> Any:
        config = get_config(*arguments, **keywords)
        is_nested = is_under_a_runner()
        is_worker = "__channelexec__" in _calling_modules()  # One of pytest-xdist's.
        if is_nested and not is_worker:
            return config
        selection = AskedTests()
        if selection.is_narrowed or selection.skipped:
            is_recent = getattr(sys.modules["_pytest"], "version_tuple", (0,))[0] >= 7
            selector = PytestFileSelector if is_recent else PytestSelector
            config.pluginmanager.register(selector(selection))
        if not is_nested:
            reporter = PytestReporter(selection)
            config.pluginmanager.register(reporter)
            config.add_cleanup(reporter.report.close)
        return config

    module.get_config = get_config_with_plugins


def _calling_modules() -> list[str]:
    """The modules of the few calls that led here. A test's own call lies far deeper."""
    names: list[str] = []
    frame: Any = sys._getframe()
    while frame and len(names) < 6:
        names.append(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    return names


def describe_unittest(test: Any) -> dict[str, Any]:
    test = getattr(test, "test_case", test)  # A subtest counts for its test.
    kind = type(test).__name__
    if kind == "_FailedTest":
        return {"name": test._testMethodName, "whole": True}
    if kind == "_ErrorHolder":  # Such as "setUpClass (module.Class)".
        name = test.id().partition("(")[2].rstrip(")")
        return {"name": name, "whole": True, "in_setup": True}
    group, _, method = test.id().rpartition(".")
    module = sys.modules.get(type(test).__module__)
    return {"name": group + "::" + method, "file": getattr(module, "__file__", None) or ""}


def last_exception(traceback: str) -> str:
    """The exception that ends a printed traceback."""
    frames = traceback.split('\n  File "')[1:]
    lines = frames[-1].splitlines()[1:] if frames else []
    while lines and lines[0].startswith(" "):
        del lines[0]
    message = "\n".join(lines).strip() or traceback.strip()
    return with_stack(message, [frame.partition('"')[0] for frame in frames])


class UnittestReporter:
    """Follows the lists of a `TestResult`, which every subclass keeps."""

    def __init__(self, result: Any) -> None:
        self.result = result
        self.selection = AskedTests()
        self.report = Report()
        self._counts: dict[str, int] = {}
        self._has_selected = False

    def select(self, suite: Any) -> None:
        """Take the tests that were not asked for out of the outermost suite."""
        if not self._has_selected:
            self._has_selected = True
            self.report.plan(self._prune(suite))

    def _prune(self, suite: Any) -> int:
        """Return how many tests are left."""
        count = 0
        kept = []
        for test in suite._tests:
            if hasattr(test, "_tests"):
                count += self._prune(test)
                kept.append(test)
            elif not hasattr(test, "id") or self._is_wanted(test):
                count += 1
                kept.append(test)
        suite._tests = kept
        return count

    def _is_wanted(self, test: Any) -> bool:
        described = describe_unittest(test)
        if not described.get("file"):
            return True
        is_skipped = described["name"] in self.selection.skipped
        return self.selection.has_file(described["file"]) and not is_skipped

    def started(self, test: Any) -> None:
        self.flush()
        self.report.add(describe_unittest(test), "started")

    def stopped(self, test: Any) -> None:
        if not self.flush():
            self.report.add(describe_unittest(test), "passed")

    def flush(self) -> bool:
        """Report what has failed or been skipped since the last call, and say if anything has."""
        failed = self._new("errors") + self._new("failures")
        for test, traceback in failed:
            described = describe_unittest(test)
            if ", in setUp\n" in traceback:
                described["in_setup"] = True
            self.report.add(described, "failed", last_exception(traceback))
        surprises = self._new("unexpectedSuccesses")
        for test in surprises:
            self.report.add(describe_unittest(test), "failed", "It was expected to fail.")
        excused = self._new("skipped") + self._new("expectedFailures")
        skipped = [test for test, _ in excused if not hasattr(test, "test_case")]
        for test in skipped:
            self.report.add(describe_unittest(test), "skipped")
        return bool(failed or surprises or skipped)

    def _new(self, name: str) -> list[Any]:
        entries = getattr(self.result, name)
        known = self._counts.get(name, 0)
        self._counts[name] = len(entries)
        return list(entries[known:])


def instrument_unittest() -> None:
    results: Any = sys.modules["unittest.result"].TestResult
    suites: Any = sys.modules["unittest.suite"].TestSuite
    start_test = results.startTest
    stop_test = results.stopTest
    run_suite = suites.run
    reporters: dict[int, UnittestReporter] = {}  # By the id of the result.

    def start_run(result: Any) -> None:
        if hasattr(result, "stream") and not is_under_a_runner():
            result.failfast = False  # One failure must not hide the next.
            reporters[id(result)] = UnittestReporter(result)

    def start(result: Any, test: Any) -> None:
        if id(result) in reporters:
            reporters[id(result)].started(test)
        start_test(result, test)

    def stop(result: Any, test: Any) -> None:
        if id(result) in reporters:
            reporters[id(result)].stopped(test)
        stop_test(result, test)

    def stop_run(result: Any) -> None:
        reporter = reporters.pop(id(result), None)
        if reporter:
            reporter.flush()
            reporter.report.close()

    def run(suite: Any, result: Any, *arguments: Any, **keywords: Any) -> Any:
        if id(result) in reporters:
            reporters[id(result)].select(suite)
        return run_suite(suite, result, *arguments, **keywords)

    results.startTestRun = start_run
    results.startTest = start
    results.stopTest = stop
    results.stopTestRun = stop_run
    suites.run = run


class ImportWatcher:
    """Instruments a runner as soon as its module has been imported."""

    def __init__(self) -> None:
        self._waiting = {
            "unittest.suite": instrument_unittest,
            "_pytest.config": instrument_pytest,
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        instrument = self._waiting.pop(name, None)
        if not instrument:
            return None
        from importlib.util import find_spec

        spec: Any = find_spec(name)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_and_instrument(module: Any) -> None:
            execute(module)
            if module.__name__ == name:  # A loader may serve other modules too.
                hide_variables()
                instrument()

        spec.loader.exec_module = execute_and_instrument
        return spec


# A Python can get here in two ways, and must be instrumented once.
watchers = [type(finder).__name__ for finder in sys.meta_path]
if __name__ == "startup" and ImportWatcher.__name__ not in watchers:
    sys.meta_path.insert(0, ImportWatcher())
