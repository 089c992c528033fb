// Fetches the page again and shows it in place, so that nothing typed is lost.

import { fitCanvas } from "./canvas.js";
import { repaintRows, watchRows } from "./iterations.js";
import { morph } from "./morph.js";

// However large a page is, it keeps the server busy for no more than this share of the time.
const SHARE = 0.2;
// As long as the animation `unarmed` in controls.css.
const UNARMED_MS = 700;

export const page = document.getElementById("page");
let timer;
let request = new AbortController();

export function schedule(took = 0) {
  clearTimeout(timer);
  if (page.dataset.every && !document.hidden) {
    timer = setTimeout(repaint, Math.max(page.dataset.every * 1000, took / SHARE));
  }
}

export function repaint() {
  return load(page.dataset.source, "repaint");
}

// Gives `shown`; `elsewhere` for another page or an error; or `offline`, `signed-out` or `aborted`.
export async function load(url, cause) {
  const signal = interrupt();
  const began = performance.now();
  const { outcome, response, next } = await fetchPage(url, { signal });
  if (signal.aborted) return "aborted";
  const isHere = response?.ok && !response.redirected;
  if (isHere) show(next, cause);
  warn(outcome ?? (!isHere && cause === "repaint" ? "offline" : null));
  if (isHere) await repaintRows(signal);
  if (!signal.aborted) schedule(performance.now() - began);
  return outcome ?? (isHere ? "shown" : "elsewhere");
}

// Stops the repainting, and gives the signal for what takes its place.
export function interrupt() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  return request.signal;
}

export async function fetchPage(url, options) {
  const all = (selector, read) => [...page.querySelectorAll(selector)].map(read).join(" ");
  const headers = {
    "Surefoot-Kept": all("[data-once]", (part) => part.id),
    "Surefoot-Shown": all("[data-shown]", (part) => part.dataset.shown),
  };
  try {
    const response = await fetch(url, { ...options, headers });
    if (response.status === 401) return { outcome: "signed-out" };
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    // Anything else is a proxy's own page.
    return next.getElementById("page") ? { response, next } : { outcome: "offline" };
  } catch (error) {
    // A TypeError is how fetch says that the server is away.
    if (options.signal?.aborted || error instanceof TypeError) return { outcome: "offline" };
    throw error;
  }
}

export function show(next, cause) {
  const top = (button) => button.getBoundingClientRect().top;
  const tops = new Map([...page.querySelectorAll("form[method=post] button")].map((b) => [b, top(b)]));
  document.title = next.title;
  morph(page, next.getElementById("page"), cause);
  takeKey(next);
  fitCanvas();
  watchRows();
  // A button that has moved may be under a pointer that was aimed at another.
  for (const [button, before] of tops) {
    if (Math.abs(top(button) - before) > 4) button.animate({ pointerEvents: ["none", "none"] }, UNARMED_MS);
  }
}

// The forms' key changes when the person signs in again, perhaps in another tab.
export function takeKey(next) {
  const key = next.querySelector("input[name=key]")?.value;
  for (const field of key ? document.querySelectorAll("input[name=key]") : []) field.value = key;
}

// Shows the banner with this id, and no other.
export function warn(id) {
  for (const banner of document.querySelectorAll(".banner")) banner.hidden = banner.id !== id;
}
