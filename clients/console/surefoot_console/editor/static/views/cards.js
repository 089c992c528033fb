// What a step's card shows: its name, its settings, its problems and how it last ran.

import { resultIn } from "../runs.js";
import { count, fill, h, kindIcon, settingIcon, status, worded } from "./dom.js";
import { labelOf } from "./wording.js";

const plain = (words) => words.replaceAll("`", "");

// A card is filled again only when what it shows has changed.
export function paintCards(cards, { tree, check, selected }, run) {
  const faulty = new Map();
  for (const problem of check.problems.filter(({ code }) => code !== "warning")) {
    const ids = new Set([problem.step, tree.around(problem.pointer)?.id]);
    for (const id of ids) faulty.set(id, (faulty.get(id) ?? 0) + 1);
  }
  for (const card of cards) {
    const { id, kind, data } = card.step;
    const outline = check.outlines.get(id);
    const settings = outline?.settings.filter(({ name }) => data[name] !== undefined) ?? [];
    const shown = {
      id,
      kind,
      name: String(data.name || id || "A step"),
      // Only the names of branches are in backticks. Elsewhere these are part of an expression.
      summary:
        outline?.kind === kind && (kind === "parallel" ? plain(outline.summary) : outline.summary),
      marks: settings.map(({ name, summary }) => [name, summary]),
      problems: id ? faulty.get(id) : 1,
      result: resultIn(run, id),
    };
    const content = JSON.stringify(shown);
    if (card.content !== content) fillCard(Object.assign(card, { content }), shown);
    card.classList.toggle("selected", card.step === selected);
  }
}

function fillCard(card, { id, kind, name, summary, marks, problems, result }) {
  const hadFocus = card.contains(document.activeElement);
  const button = h("button.cover.node-button", {}, name);
  const mark = ([key, words]) =>
    h(
      "span.mark",
      { role: "img", "aria-label": plain(words) },
      settingIcon(key),
      h("span.tip", {}, worded(words)),
    );
  const words = h("div.node-name", {}, button, h("p", {}, summary?.trim?.() || labelOf(kind)));
  const state = result && [
    status(result.status, [result.words, result.iterations].filter(Boolean).join(": ")),
    h("span.took", {}, result.took),
    result.iteration && h("p.iteration", {}, result.iteration),
    result.error && h("p.cause", {}, result.error),
  ];
  const badge = { role: "img", "aria-label": problems && count(problems, "problem") };
  fill(
    card,
    h("div.node-top", {}, kindIcon(kind), words, h("div.marks", {}, marks.map(mark))),
    problems && h("span.badge.is-failed", badge, String(problems)),
    state && h("div.node-state", {}, state),
  );
  card.className = `node ${result ? `is-${result.status}` : ""}`;
  card.dataset.step = id;
  if (hadFocus) button.focus({ preventScroll: true });
}
