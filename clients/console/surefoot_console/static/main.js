// Every page works without this. It adds repainting, and moving about and acting with no reload.

import { centreCanvas, fitCanvas } from "./canvas.js";
import { send, sendOnEnter } from "./forms.js";
import { watchRows } from "./iterations.js";
import { load, page, repaint, schedule } from "./page.js";

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `surefoot_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

async function go(url, showPanel) {
  const hadCanvas = document.getElementById("canvas");
  const outcome = await load(url, "link");
  if (outcome === "elsewhere") location.assign(url);
  if (outcome !== "shown") return;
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
    // The second click of a double click is never a decision of its own.
    if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
    const link = event.target.closest("a[data-soft]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"), link.dataset.soft === "panel");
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
  watchRows();
  schedule();
}
