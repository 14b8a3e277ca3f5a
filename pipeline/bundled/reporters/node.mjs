// A reporter for node:test that writes one line of JSON for each test.
export default async function* cases(events) {
  const titles = [];
  const printed = new Map(); // By file. Only this tells why a file could not be loaded.
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") {
      printed.set(data.file, ((printed.get(data.file) ?? "") + data.message).slice(-4000));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    if (data.details?.type === "suite") continue;

    const file = (data.file ?? "").replace("file://", "");
    const whole = data.nesting === 0 && /\.[cm]?[jt]s$/.test(data.name) && file.endsWith(data.name);
    const title = whole ? "" : [...titles.slice(0, data.nesting), data.name].join(" > ");
    const error = data.details?.error;
    const output = printed.get(data.name) ?? printed.get(file) ?? "";
    const message = whole ? fromError(output) : describe(error);
    const in_setup = error?.failureType === "hookFailed";
    const outcome = outcomeOf(type, data);
    yield JSON.stringify({ title, file, outcome, whole, message, in_setup }) + "\n";
  }
}

function outcomeOf(type, data) {
  if (data.skip || data.todo) return "skipped";
  return type === "test:pass" ? "passed" : "failed";
}

function describe(error) {
  const cause = error?.cause ?? error;
  if (!cause) return "";
  const frames = String(cause.stack).match(/^\s+at .*/gm) ?? [];
  return [String(cause).slice(0, 4000), ...frames].join("\n");
}

// Node prints the source of an uncaught error before the error itself.
function fromError(output) {
  return output.slice(Math.max(0, output.search(/^\w*Error\b/m)));
}
