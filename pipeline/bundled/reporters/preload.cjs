// Loaded into each Node in a check. It has the usual test runners report, and runs only the
// files that were asked for. What it adds is gone again before any test can see it.
const fs = require("fs");
const path = require("path");

// A module loader, such as tsx, has a thread of its own. Node would wait for ever if that exited.
if (!require("worker_threads").isMainThread) return;

const reports = path.dirname(__dirname);
const work = path.join(path.dirname(reports), "work");
let script = process.argv[1] || "";
const selection = JSON.parse(fs.readFileSync(`${__dirname}/selection.json`, "utf8"));
const only = selection.only && selection.only.map((file) => path.join(work, file));

const REPORTING = /node_modules\/.*\/_?(jest|vitest|mocha|jasmine|react-scripts)(\.[cm]?js)?$/;
const OTHER_RUNNERS = /node_modules\/(?:\.bin\/)?(ava|tape?|uvu|qunit|borp)(\/|$)/;
const TSX = /node_modules\/(\.bin\/)?tsx(\/|$)/;
const TEST_FILE = /(^|\/)(tests?\.[cm]?[jt]s|[^/]*[._-](test|spec)\.[cm]?[jt]s)$/;
const NEVER_BAIL = "--bail=0"; // One failure must not hide the next.

// Takes what Frankie added out of the environment. A runner that a test starts is then left alone.
function hideVariables() {
  const added = {
    PATH: `${__dirname}/bin`,
    PYTHONPATH: `${__dirname}/python`,
    NODE_OPTIONS: `--require=${__filename}`,
    RUBYOPT: `-r${__dirname}/startup.rb`,
  };
  for (const [name, addition] of Object.entries(added)) {
    const value = process.env[name] || "";
    if (!value.includes(addition)) continue;
    const rest = value.replace(`${addition}:`, "").replace(addition, "").replace(/^[ :]+|[ :]+$/g, "");
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
  process.execArgv = process.execArgv.filter((word) => !word.includes(reports));
  fs.mkdirSync(`${reports}/runners/${process.pid}`, { recursive: true });
}

// Adds options to the runner's arguments, and returns a function that takes them out again.
function addArguments(options) {
  const end = [...process.argv, "--"].indexOf("--");
  process.argv.splice(end, 0, ...options);
  return () => process.argv.splice(end, options.length);
}

function jestPatterns() {
  return only.map((file) => `${file.replace(/[^\w/-]/g, "\\$&")}$`);
}

// Toolkits such as kcd-scripts, craco and Vue's call Jest as a library, in their own process.
function awaitJestAsLibrary() {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== "@jest/core") return loaded;
    const runCLI = (options, projects) => {
      Module._load = load;
      hideVariables();
      return loaded.runCLI(options.outputFile ? options : withJestReport(options), projects);
    };
    return { ...loaded, __esModule: true, runCLI };
  };
}

function withJestReport(options) {
  const asked = { ...options, json: true, outputFile: `${reports}/${process.pid}.jest`, bail: 0 };
  if (!only) return asked;
  return { ...asked, passWithNoTests: true, coverage: false, _: [...(options._ || []), ...jestPatterns()] };
}

function askJest() {
  const narrowing = only ? ["--passWithNoTests", "--coverage=false", ...jestPatterns()] : [];
  const report = `--outputFile=${reports}/${process.pid}.jest`;
  const restore = addArguments(["--json", report, NEVER_BAIL, ...narrowing]);
  setImmediate(restore); // Jest has read them by then.
}

// Its tests run in workers, which have arguments of their own.
function askVitest() {
  // Thresholds cannot be met by a few files, and this flag clashes with the one that is added.
  if (only) process.argv = process.argv.filter((word) => word !== "--coverage");
  const report = `--outputFile.json=${reports}/${process.pid}.jest`;
  const narrowing = only ? ["--passWithNoTests", "--coverage.enabled=false", ...only] : [];
  addArguments(["--reporter=default", "--reporter=json", report, ...narrowing]);
  if (vitestCanBail()) {
    removeOption("--bail"); // It may be given only once.
    addArguments([NEVER_BAIL]);
  }
}

function vitestCanBail() {
  const { version } = require("module").createRequire(fs.realpathSync(script))("vitest/package.json");
  const [major, minor] = version.split(".").map(Number);
  return major > 0 || minor >= 31;
}

function removeOption(name) {
  const index = process.argv.findIndex((word) => word.split("=")[0] === name);
  if (index >= 0) process.argv.splice(index, process.argv[index] === name ? 2 : 1);
}

function askBorp() {
  const hasReporter = process.argv.some((word) => /^(-r|--reporter)(=|$)/.test(word));
  if (!hasReporter) addArguments(["--reporter=spec"]);
  addArguments([`--reporter=${__dirname}/node.mjs:${reports}/${process.pid}.cases`]);
}

// node:test starts one process for each file, and has no time limit of its own.
function watchTestFile() {
  if (only && !only.includes(script)) process.exit(0);
  const { appendFileSync } = fs;
  let written = 0;
  const timer = setInterval(() => {
    if (process.stdout.bytesWritten === written) {
      const line = { file: script, outcome: "hung", whole: true };
      appendFileSync(`${reports}/${process.pid}.cases`, JSON.stringify(line) + "\n");
      process.exit(1);
    }
    written = process.stdout.bytesWritten;
  }, selection.patience * 1000);
  timer.unref();
}

function isPnpmInEachPackage() {
  const isRecursive = process.argv.some((word) => /^(-r|--recursive|-F|--filter(=.*)?)$/.test(word));
  return isRecursive && /\/pnpm(\.[cm]?js)?$/.test(script);
}

function runnerName() {
  const name = (REPORTING.exec(script) || OTHER_RUNNERS.exec(script) || [])[1];
  if (name !== "react-scripts") return name;
  return process.argv[2] === "test" ? "jest" : undefined;
}

// Older versions of nyc and npx start the runner in their own process, with its arguments.
function awaitAnotherScript() {
  const Module = require("module");
  const { runMain } = Module;
  Module.runMain = function (...given) {
    if (process.argv[1] && process.argv[1] !== script) {
      script = process.argv[1];
      askForReport();
    }
    return runMain.apply(this, given);
  };
}

// Returns whether the script is one that Frankie knows.
function askForReport() {
  const runner = runnerName();
  const hasOwnReport = process.argv.some((word) => word.startsWith("--outputFile"));
  // A script such as scripts/test.js starts the runner, and is no test itself.
  const isTestFile = TEST_FILE.test(script) && !/\/(node_modules|scripts|tools|bin)\//.test(script);

  if (process.env.NODE_TEST_CONTEXT) {
    hideVariables();
    watchTestFile();
  } else if (runner || (isTestFile && !process.execArgv.includes("--test"))) {
    hideVariables();
    if (runner === "mocha") addArguments([`--require=${__dirname}/mocha.cjs`]);
    if (runner === "jasmine") require("./jasmine.cjs");
    if (runner === "jest" && !hasOwnReport) askJest();
    if (runner === "vitest" && !hasOwnReport) askVitest();
    if (runner === "ava") addArguments(["--tap"]);
    if (runner === "tap") addArguments([`--output-file=${reports}/${process.pid}.tap`]);
    if (runner === "uvu") require("./uvu.cjs");
    if (runner === "borp") askBorp();
  } else if (TSX.test(script) && process.argv.includes("--test")) {
    process.execPath = `${__dirname}/bin/node`; // It starts Node by that path, and not from the PATH.
  } else if (isPnpmInEachPackage()) {
    process.argv.splice(2, 0, "--no-bail"); // One package's failure must not hide the next's tests.
  } else {
    return false;
  }
  return true;
}

if (!askForReport()) {
  awaitJestAsLibrary();
  awaitAnotherScript();
}

// Coverage tools would count this file as the project's, unless it has no path that they can find.
//# sourceURL=preload
