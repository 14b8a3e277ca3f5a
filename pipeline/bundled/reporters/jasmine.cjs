// Adds a reporter to Jasmine's own, which writes a line of JSON for each test.
const { appendFileSync, readFileSync, realpathSync } = require("fs");
const path = require("path");

const report = `${__dirname}/../${process.pid}.cases`;
const work = path.join(__dirname, "../../work");
const selection = JSON.parse(readFileSync(`${__dirname}/selection.json`, "utf8"));
const only = selection.only && selection.only.map((file) => path.join(work, file));
const Jasmine = require(path.join(realpathSync(process.argv[1]), "../../lib/jasmine"));
const { execute } = Jasmine.prototype;
const tests = new Map(); // The title and file of each, by its id.

// Jasmine does not say which file a test is in, so the new ones are noted after each file.
function noteTests(suite, titles, file) {
  for (const child of suite.children) {
    const inside = [...titles, child.description];
    if (child.children) noteTests(child, inside, file);
    else if (!tests.has(child.id)) tests.set(child.id, { title: inside.join(" > "), file });
  }
}

function followLoading(jasmine) {
  const { loader } = jasmine;
  const { load } = loader;
  loader.load = async (file, ...rest) => {
    const absolute = path.resolve(file);
    if (only && jasmine.specFiles.includes(file) && !only.includes(absolute)) return undefined;
    const loaded = await load.call(loader, file, ...rest);
    noteTests(jasmine.env.topSuite(), [], absolute);
    return loaded;
  };
}

function describe(failure) {
  const frames = String(failure.stack).match(/^\s+at .*/gm) || [];
  const kind = failure.matcherName ? "AssertionError: " : "";
  return [`${kind}${failure.message}`.slice(0, 4000), ...frames].join("\n");
}

function reporter(env) {
  return {
    jasmineStarted({ totalSpecsDefined }) {
      if (only && !totalSpecsDefined) process.exit(0); // Jasmine would call that a failure.
      noteTests(env.topSuite(), [], "");
      appendFileSync(report, JSON.stringify({ outcome: "planned", count: totalSpecsDefined }) + "\n");
    },
    specDone({ id, status, failedExpectations: [failure] }) {
      const line = { ...tests.get(id), outcome: status, message: failure ? describe(failure) : "" };
      appendFileSync(report, JSON.stringify(line) + "\n");
    },
  };
}

Jasmine.prototype.execute = function () {
  Jasmine.prototype.execute = execute; // Any later run belongs to a test.
  appendFileSync(report, "");
  if (this.loader) followLoading(this);
  // One failure must not hide the next.
  if (this.env.configure) this.env.configure({ stopOnSpecFailure: false });
  this.env.addReporter(reporter(this.env));
  return execute.apply(this, arguments);
};
