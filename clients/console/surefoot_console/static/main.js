// Every page works without this. It adds repainting, and moving about and acting with no reload.

import { centreCanvas, fitCanvas } from "./canvas.js";
import { send, sendOnEnter } from "./forms.js";
import { watchRows } from "./iterations.js";
import { load, page, repaint, schedule } from "./page.js";

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `surefoot_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

// `aim` is `panel` for a link that selects a step, and `close` for one that ends the selection.
async function go(url, aim) {
  const hadCanvas = document.getElementById("canvas");
  const selected = page.querySelector(".node.selected .cover, .track-row.selected > a");
  const outcome = await load(url, "link");
  if (outcome === "elsewhere") location.assign(url);
  if (outcome !== "shown") return;
  history.pushState(null, "", url);
  if (!hadCanvas) centreCanvas();
  if (aim === "panel") {
    showSelection();
    document.getElementById("panel").focus({ preventScroll: true });
  } else if (aim === "close") {
    (selected?.isConnected ? selected : document.getElementById("panel")).focus();
  }
}

function showSelection() {
  const panel = document.getElementById("panel");
  panel.scrollTop = 0;
  page.querySelector(".node.selected, .track-row.selected")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  // On a narrow screen it is below the canvas, out of sight.
  if (getComputedStyle(panel).position !== "sticky") panel.scrollIntoView();
}

if (page) {
  page.addEventListener("click", (event) => {
    // The second click of a double click is never a decision of its own.
    if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
    const link = event.target.closest("a[data-soft]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"), link.dataset.soft);
  });
  page.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.matches("[data-soft], [method=post]")) return;
    event.preventDefault();
    if (form.matches("[method=post]")) send(form, event.submitter);
    else go(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`);
  });
  page.addEventListener("keydown", sendOnEnter);
  // A form that was sent once would be taken for a double click.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("popstate", () => load(location.href, "link"));
  document.addEventListener("visibilitychange", () => {
    if (page.dataset.every && !document.hidden) repaint();
  });
  addEventListener("resize", fitCanvas);
  fitCanvas();
  centreCanvas();
  // A card that asks about the selected step is what the person came for.
  const card = page.querySelector(".decision.selected");
  if (card) card.scrollIntoView({ block: "nearest" });
  else if (page.querySelector("#panel [data-soft=close]")) showSelection();
  watchRows();
  schedule();
}
