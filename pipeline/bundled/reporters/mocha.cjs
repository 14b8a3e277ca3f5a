// Mocha takes only one reporter, so this listens beside it, and writes a line of JSON for each test.
const { appendFileSync, readFileSync } = require("fs");
const path = require("path");

const report = `${__dirname}/../${process.pid}.cases`;
const work = path.join(__dirname, "../../work");
const selection = JSON.parse(readFileSync(`${__dirname}/selection.json`, "utf8"));
const only = selection.only && selection.only.map((file) => path.join(work, file));
const outcomes = { test: "started", pass: "passed", fail: "failed", pending: "skipped" };
const loaded = Object.keys(require.cache).find((file) => /\/mocha\/lib\/runner\.c?js$/.test(file));
const { setTimeout } = globalThis; // Tests replace it with a fake.
const EXIT_MILLISECONDS = 10000;

// Tests that read the arguments must find them as the repository gave them. When Mocha starts a
// second Node, it passes the option on as two words.
function hideArgument() {
  const index = process.argv.findIndex((word) => word.endsWith(__filename));
  if (index < 0) return;
  if (process.argv[index] === __filename) process.argv.splice(index - 1, 2);
  else process.argv.splice(index, 1);
}

function isWanted(test) {
  const name = `${path.relative(work, test.file || "")}::${test.titlePath().join(" > ")}`;
  const isInFile = !only || !test.file || only.includes(test.file);
  return isInFile && !selection.skip.includes(name);
}

function select(suite) {
  suite.tests = suite.tests.filter(isWanted);
  suite.suites.forEach(select);
}

// One failure must not hide the next, whatever --bail says.
function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

function describe(error) {
  const frames = String(error.stack).match(/^\s+at .*/gm) || [];
  return [`${error.name}: ${error.message}`.slice(0, 4000), ...frames].join("\n");
}

function write(outcome, test, error) {
  const line = {
    title: test.titlePath().join(" > "),
    file: test.file || "",
    outcome,
    message: error ? describe(error) : "",
    in_setup: test.type === "hook",
  };
  appendFileSync(report, JSON.stringify(line) + "\n");
}

hideArgument();
if (loaded && !process.env.MOCHA_WORKER_ID) {
  const exported = require(loaded);
  const runner = (exported.Runner || exported).prototype;
  const { emit, run } = runner;
  let reporting; // The first runner. Any later one belongs to a test.
  appendFileSync(report, "");
  runner.run = function () {
    reporting = reporting || this;
    if (this === reporting) {
      keepGoing(this.suite);
      if (only || selection.skip.length) select(this.suite);
      appendFileSync(report, JSON.stringify({ outcome: "planned", count: this.suite.total() }) + "\n");
    }
    return run.apply(this, arguments);
  };
  runner.emit = function (event, test, error) {
    reporting = reporting || this;
    if (this === reporting && outcomes[event]) write(outcomes[event], test, error);
    if (this === reporting && event === "end") {
      // A connection that waits for a network which is not there would keep Node alive.
      setTimeout(() => process.exit(this.failures ? 1 : 0), EXIT_MILLISECONDS).unref();
    }
    return emit.apply(this, arguments);
  };
}
