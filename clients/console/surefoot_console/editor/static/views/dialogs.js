// A list to choose from, and a dialog with buttons. Each gives the focus back when it closes.

import { Refusal } from "../server.js";
import { fill, h, problemLine, worded } from "./dom.js";

const MOST_OPTIONS = 300;
const ROOM_FOR_MENU = 340;

function opened(dialog) {
  document.body.append(dialog);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.showModal();
  return dialog;
}

// `groups` is a list of `{title, options}`, or a promise of one. An option has `name`, and may have
// `detail` and `icon`. It gives the chosen option, and stays pending if none is chosen.
export function choose(anchor, label, groups) {
  const search = h("input", {
    type: "search",
    role: "combobox",
    placeholder: label,
    "aria-label": label,
    "aria-controls": "options",
    "aria-expanded": "true",
    autocomplete: "off",
  });
  const list = h("div.options", { id: "options", role: "listbox", "aria-label": label });
  const dialog = opened(h("dialog.card.menu", { "aria-label": label }, search, list));
  const { left, top, bottom, width } = anchor.getBoundingClientRect();
  const within = (at, most) => `${Math.max(8, Math.min(at, most - 8))}px`;
  // It opens toward the larger space, and never covers what it was opened from.
  const isBelow = innerHeight - bottom > Math.min(top, ROOM_FOR_MENU);
  Object.assign(dialog.style, {
    left: within(left + width / 2 - dialog.offsetWidth / 2, innerWidth - dialog.offsetWidth),
    top: isBelow ? `${bottom + 6}px` : "auto",
    bottom: isBelow ? "auto" : `${innerHeight - top + 6}px`,
    maxHeight: `${(isBelow ? innerHeight - bottom : top) - 14}px`,
  });

  return new Promise((resolve) => {
    let rows = [];
    let active = 0;
    const activate = (index) => {
      active = (index + rows.length) % rows.length || 0;
      for (const [at, row] of rows.entries()) row.ariaSelected = at === active;
      search.setAttribute("aria-activedescendant", rows[active]?.id ?? "");
      rows[active]?.scrollIntoView({ block: "nearest" });
    };
    const row = (option) => {
      const onclick = () => (dialog.close(), resolve(option));
      const words = h(
        "span",
        {},
        h("b", {}, option.name),
        option.detail && h("small", {}, option.icon ? worded(option.detail) : option.detail),
      );
      rows.push(
        h(
          "div.option",
          { role: "option", id: `option-${rows.length}`, onclick },
          option.icon,
          words,
        ),
      );
      return rows.at(-1);
    };
    const draw = async () => {
      const found = await groups;
      const typed = search.value.trim().toLowerCase();
      const named = ({ name }) => name.toLowerCase().includes(typed);
      const described = ({ detail }) => detail?.toLowerCase().includes(typed);
      const matches = found.some(({ options }) => options.some(named)) ? named : described;
      rows = [];
      const shown = found.map(({ title, options }) => {
        const inside = options
          .filter(matches)
          .slice(0, MOST_OPTIONS - rows.length)
          .map(row);
        const heading = h("h3", { "aria-hidden": "true" }, title);
        return inside.length && h("div", { role: "group", "aria-label": title }, heading, inside);
      });
      fill(list, shown, !rows.length && h("p.aside", {}, "Nothing matches."));
      activate(0);
    };
    let drawn = draw();
    search.oninput = () => (drawn = draw());
    search.onkeydown = (event) => {
      const act = {
        ArrowDown: () => activate(active + 1),
        ArrowUp: () => activate(active - 1),
        Enter: () => drawn.then(() => rows[active]?.click()),
        Escape: () => dialog.close(),
      }[event.key];
      if (act) event.preventDefault();
      act?.();
    };
    dialog.onclick = (event) => event.target === dialog && dialog.close();
  });
}

// `actions` maps each button's words to what it does, and the last is the main one. The dialog
// closes when that has been done, and shows the reason if it is refused.
export function ask(title, content, actions, { wide } = {}) {
  const refusal = h("div", { role: "alert" });
  const buttons = Object.keys(actions).map((name) => h("button", { value: name }, name));
  buttons.at(-1)?.classList.add("primary");
  buttons.at(-1)?.toggleAttribute("autofocus", !wide);
  const cancel = h(
    "button",
    { type: "button", onclick: () => dialog.close() },
    buttons.length ? "Cancel" : "Close",
  );
  const form = h(
    "form.stack",
    {},
    h("h2", {}, title),
    content,
    refusal,
    h("div.buttons", {}, cancel, buttons),
  );
  if (form.querySelector("input")) buttons.at(-1)?.removeAttribute("autofocus");
  const dialog = opened(
    h(`dialog.card.editor-dialog.${wide ? "wide" : ""}`, { "aria-label": title }, form),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    try {
      await actions[event.submitter.value]();
      dialog.close();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      fill(refusal, error.problems.map(problemLine));
    } finally {
      form.ariaBusy = "false";
    }
  };
}
