// Loaded into each Node in a check: adds the options with which Jest, Vitest and Mocha write a report.
const report = `${__dirname}/../${process.pid}.jest`;
const runner = /node_modules\/.*\/_?(jest|vitest|mocha|react-scripts)(\.[cm]?js)?$/.exec(process.argv[1] || "")?.[1];
const jest = ["--json", `--outputFile=${report}`];
const options = {
  jest,
  "react-scripts": process.argv[2] === "test" ? jest : [],
  vitest: ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`],
  mocha: [`--require=${__dirname}/mocha.cjs`],
}[runner];

// A runner that a test starts is none of the repository's tests.
if (options && !process.env.CHECK_IN_TEST && !process.argv.some((word) => word.startsWith("--outputFile"))) {
  process.env.CHECK_IN_TEST = "1";
  process.argv.splice([...process.argv, "--"].indexOf("--"), 0, ...options);
}
