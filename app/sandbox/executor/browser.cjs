// Keeps one page open. Each line of input has steps to take, and gets one line of JSON in reply.

const readline = require("node:readline");

const [playwright, executablePath] = process.argv.slice(2);
const { chromium } = require(playwright);

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const STEP_MS = 10_000;
const OPEN_MS = 60_000; // A development server compiles a page when it is first asked for it.
const SETTLE_MS = 3_000;
const MAX_MESSAGES = 40;
const MAX_EDGE = 4000;

const messages = [];

async function openPage() {
  const browser = await chromium.launch({
    executablePath,
    args: [
      "--no-zygote",
      "--disable-gpu",
      // A font or script from elsewhere then fails at once, and the page does not wait for it.
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
    ],
  });
  const page = await browser.newPage({
    viewport: { width: 1280, height: 800 },
    reducedMotion: "reduce",
    ignoreHTTPSErrors: true,
  });
  page.setDefaultTimeout(STEP_MS);
  // With loopback alone Chromium reports being offline, and some libraries then fetch nothing.
  await page.addInitScript(() => Object.defineProperty(navigator, "onLine", { get: () => true }));
  page.on("console", (message) => note(`${message.type()}: ${message.text()}`));
  page.on("pageerror", (error) => note(`uncaught: ${error.message}`));
  page.on("dialog", (dialog) => {
    note(`${dialog.type()} dialog, accepted: ${dialog.message()}`);
    dialog.accept().catch(() => {});
  });
  page.on("crash", () => process.exit(1));
  browser.on("disconnected", () => process.exit(1));
  return page;
}

function note(message) {
  messages.push(message.slice(0, 500));
  if (messages.length > MAX_MESSAGES) messages.shift();
}

async function open(page, address) {
  const url = new URL(address);
  if (!url.protocol.startsWith("http") || !LOOPBACK.includes(url.hostname)) {
    throw new Error("Only pages on loopback can be opened, such as http://localhost:3000/.");
  }
  const giveUpAt = Date.now() + STEP_MS;
  for (;;) {
    try {
      await page.goto(url.href, { timeout: OPEN_MS });
      return await settle(page);
    } catch (error) {
      const isStarting = error.message.includes("ERR_CONNECTION_REFUSED");
      if (!isStarting || Date.now() > giveUpAt) throw error;
      await page.waitForTimeout(500);
    }
  }
}

async function resize(page, size) {
  const [width, height] = size.split("x").map(Number);
  if (![width, height].every((edge) => edge > 0 && edge <= MAX_EDGE)) {
    throw new Error(`Give a size such as 390x844, with no edge over ${MAX_EDGE}.`);
  }
  await page.setViewportSize({ width, height });
}

// A page that polls is never idle, so this gives up quietly.
function settle(page) {
  return page.waitForLoadState("networkidle", { timeout: SETTLE_MS }).catch(() => {});
}

const ACTIONS = {
  open,
  resize,
  click: (page, target) => page.locator(target).click(),
  type: (page, target, value) => page.locator(target).fill(value),
  press: (page, target, value) => page.locator(target).press(value),
  select: (page, target, value) => page.locator(target).selectOption(value),
  hover: (page, target) => page.locator(target).hover(),
  wait: (page, target) => page.locator(target).first().waitFor({ timeout: 3 * STEP_MS }),
};

// Returns why a step failed, or nothing.
async function takeSteps(page, steps) {
  for (const [index, { action, target, value }] of steps.entries()) {
    try {
      await ACTIONS[action](page, target, value);
    } catch (error) {
      return `Step ${index + 1} (${action}) failed: ${error.message.slice(0, 1500)}`;
    }
  }
  return "";
}

async function answer(page, { steps, screenshot }) {
  const reply = { failure: await takeSteps(page, steps) };
  await page.waitForTimeout(300); // For what the last step set off.
  const lines = [`Page: ${page.url()}`];
  try {
    const tree = await page.locator("body").ariaSnapshot();
    if (screenshot) {
      reply.screenshot = (await page.screenshot({ animations: "disabled" })).toString("base64");
    }
    lines.push(...messages.splice(0).map((message) => `Console ${message}`), tree);
  } catch (error) {
    reply.failure ||= `The page could not be read: ${error.message.slice(0, 500)}`;
  }
  reply.output = lines.join("\n");
  return reply;
}

async function main() {
  const page = await openPage();
  for await (const line of readline.createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await answer(page, JSON.parse(line))));
  }
  process.exit(0);
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
