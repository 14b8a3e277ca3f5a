// A reporter for node:test that writes one line of JSON for each test.
export default async function* cases(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if ((type !== "test:pass" && type !== "test:fail") || data.details?.type === "suite") continue;
    const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const file = (data.file ?? "").replace("file://", "");
    const whole = data.nesting === 0 && /\.[cm]?[jt]s$/.test(data.name) && file.endsWith(data.name);
    const title = whole ? "" : [...titles.slice(0, data.nesting), data.name].join(" > ");
    yield JSON.stringify({ title, file, outcome, whole }) + "\n";
  }
}
