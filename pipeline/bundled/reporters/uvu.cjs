// Writes a line of JSON for each test that uvu runs.
const { appendFileSync } = require("fs");

const report = `${__dirname}/../${process.pid}.cases`;
const { bind } = Function.prototype;

// Uvu has no reporters, and keeps its suites private. Each is in the open only while it is queued.
Function.prototype.bind = function (...given) {
  const [, suite, name] = given;
  if (this.name === "runner" && suite && suite.bEach) follow(suite, name, callingFile());
  return bind.apply(this, given);
};

function callingFile() {
  const files = new Error().stack.match(/(?<=[( ]|file:\/\/)\/[^:)\n]+/g) || [];
  return files.find((file) => file !== __filename && !file.includes("/node_modules/")) || "";
}

function follow(suite, name, file) {
  function write(state, outcome, error) {
    const title = [name, state.__test__].filter(Boolean).join(" > ");
    appendFileSync(report, JSON.stringify({ file, title, outcome, message: describe(error) }) + "\n");
  }

  function reporting(work, isTest) {
    return async function (state) {
      Function.prototype.bind = bind; // Every file is loaded before any test runs.
      try {
        await work.call(this, state);
      } catch (error) {
        write(state, "failed", error);
        throw error;
      }
      if (isTest) write(state, "passed");
    };
  }

  for (const test of [...suite.tests, ...suite.only]) test.handler = reporting(test.handler, true);
  suite.bEach = suite.bEach.map((hook) => reporting(hook, false));
  suite.aEach = suite.aEach.map((hook) => reporting(hook, false));
}

function describe(error) {
  if (!error) return "";
  const frames = String(error.stack).match(/^\s+at .*/gm) || [];
  return [String(error).slice(0, 4000), ...frames].join("\n");
}
