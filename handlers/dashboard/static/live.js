// Keeps a page up to date in place, and takes the token out of the address bar.
"use strict";

const SECONDS_BETWEEN_UPDATES = 5;
const button = document.querySelector("#live");
let isLive = false;
let isUpdating = false;

function setLive(on) {
  isLive = on;
  sessionStorage.setItem("live", on ? "on" : "off"); // So that it stays so on the next page.
  button.setAttribute("aria-pressed", String(on));
  button.textContent = on ? "Live: on" : "Live: off";
}

// Which sections are open, and what is typed, belong to the reader and not to the server.
function mayChange(attribute) {
  return attribute !== "open" && attribute !== "value";
}

async function update() {
  if (!isLive || isUpdating || document.hidden) return;
  isUpdating = true;
  let isCurrent = false;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    if (response.ok) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      const options = { callbacks: { beforeAttributeUpdated: mayChange } };
      Idiomorph.morph(document.querySelector("#page"), fresh.querySelector("#page"), options);
      isCurrent = true;
    }
  } catch {
    // The server is away. The page stays as it is, and the button says so.
  }
  isUpdating = false;
  if (isLive) button.textContent = isCurrent ? "Live: on" : "Live: offline";
}

const address = new URL(location.href);
setLive(address.searchParams.has("live") || sessionStorage.getItem("live") === "on");
if (address.searchParams.has("token") || address.searchParams.has("live")) {
  address.searchParams.delete("token");
  address.searchParams.delete("live");
  history.replaceState(null, "", address);
}

button.hidden = false;
button.addEventListener("click", () => setLive(!isLive));
setInterval(update, SECONDS_BETWEEN_UPDATES * 1000);
