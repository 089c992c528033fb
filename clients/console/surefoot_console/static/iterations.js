// The table of a loop's iterations: it loads as it scrolls, and repaints the rows in sight.

import { morph } from "./morph.js";

const nearTheEnd = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) loadMore(target);
});

export function watchRows() {
  nearTheEnd.disconnect();
  const table = document.querySelector("table.iterations");
  if (!table) return;
  const more = table.querySelector("tbody:last-child .more");
  if (more) nearTheEnd.observe(more);
  table.querySelector(".picked")?.classList.remove("picked");
  table.querySelector(`[data-index="${table.dataset.picked}"]`)?.classList.add("picked");
}

export async function repaintRows(signal) {
  for (const rows of document.querySelectorAll("table.iterations tbody")) {
    const box = rows.getBoundingClientRect();
    const view = rows.closest(".scroller").getBoundingClientRect();
    if (box.bottom < view.top || box.top > view.bottom) continue;
    const next = await fetchRows(rows.dataset.source, signal);
    if (next) morph(rows, next);
  }
  watchRows();
}

async function loadMore(marker) {
  const last = marker.parentElement;
  const rows = await fetchRows(marker.dataset.next);
  if (rows && !last.nextElementSibling) {
    last.after(rows);
    watchRows();
  }
}

async function fetchRows(url, signal) {
  // The page's own repainting tells of a server that is away.
  const response = await fetch(url, { signal }).catch(() => null);
  const rows = response?.ok && (await response.text().catch(() => null));
  if (!rows) return null;
  const table = `<table>${rows}</table>`;
  return new DOMParser().parseFromString(table, "text/html").querySelector("tbody");
}
