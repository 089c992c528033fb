// Every page works without this. It adds repainting, and moving about with no reload.

import { centreCanvas, fitCanvas } from "./canvas.js";
import { repaintRows, watchRows } from "./iterations.js";
import { morph } from "./morph.js";

// However large a page is, it keeps the server busy for no more than this share of the time.
const SHARE = 0.2;

const page = document.getElementById("page");
const offline = document.getElementById("offline");
let timer;
let request = new AbortController();

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `surefoot_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

function schedule(took = 0) {
  clearTimeout(timer);
  if (page.dataset.every && !document.hidden) {
    timer = setTimeout(repaint, Math.max(page.dataset.every * 1000, took / SHARE));
  }
}

// Says whether the page now shows `url`, or undefined if a later request took over.
async function load(url, isRepaint = false) {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  const began = performance.now();
  const kept = [...page.querySelectorAll("[data-once]")].map((part) => part.id).join(" ");
  let shown = false;
  try {
    const response = await fetch(url, { signal, headers: { "Surefoot-Kept": kept } });
    if (response.status === 401) return location.assign(url);
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && !response.redirected) {
      document.title = next.title;
      morph(page, next.getElementById("page"), { isRepaint });
      fitCanvas();
      watchRows();
      await repaintRows(signal);
      shown = true;
    }
  } catch (error) {
    // A TypeError is how fetch says that the server is away.
    if (!signal.aborted && !(error instanceof TypeError)) throw error;
  }
  if (signal.aborted) return undefined;
  if (shown) offline.hidden = true;
  schedule(performance.now() - began);
  return shown;
}

async function repaint() {
  if ((await load(page.dataset.source, true)) === false) offline.hidden = false;
}

async function go(url, showPanel) {
  const hadCanvas = document.getElementById("canvas");
  const shown = await load(url);
  if (shown === false) location.assign(url);
  if (!shown) return;
  history.pushState(null, "", url);
  if (!hadCanvas) centreCanvas();
  if (showPanel) {
    const panel = document.getElementById("panel");
    panel.scrollTop = 0;
    // On a narrow screen it is below the canvas, out of sight.
    if (getComputedStyle(panel).position !== "sticky") panel.scrollIntoView();
    panel.focus({ preventScroll: true });
  }
}

if (page) {
  page.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-soft]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"), link.dataset.soft === "panel");
  });
  page.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.matches("[data-soft]")) return;
    event.preventDefault();
    go(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`);
  });
  // A form that was sent once would be taken for a double click.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("popstate", () => load(location.href));
  document.addEventListener("visibilitychange", () => {
    if (page.dataset.every && !document.hidden) repaint();
  });
  // After a refused form, the address is the form's, which cannot be opened again.
  if (page.dataset.source) history.replaceState(null, "", page.dataset.source);
  addEventListener("resize", fitCanvas);
  fitCanvas();
  centreCanvas();
  watchRows();
  schedule();
}
