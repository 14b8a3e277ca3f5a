// Mocha takes only one reporter, so this listens beside it, and writes one line of JSON for each test.
const { appendFileSync } = require("fs");

const report = `${__dirname}/../${process.pid}.cases`;
const outcomes = { pass: "passed", fail: "failed", pending: "skipped" };
const loaded = Object.keys(require.cache).find((path) => path.endsWith("/mocha/lib/runner.js"));

if (loaded && !process.env.MOCHA_WORKER_ID) {
  const runner = require(loaded).prototype;
  const emit = runner.emit;
  appendFileSync(report, "");
  runner.emit = function (event, test) {
    if (outcomes[event]) {
      const line = { title: test.titlePath().join(" > "), file: test.file || "", outcome: outcomes[event] };
      appendFileSync(report, JSON.stringify(line) + "\n");
    }
    return emit.apply(this, arguments);
  };
}
