// Settings as switches. One that is off leaves no trace in the file.

import { fill, h, settingIcon, worded } from "./dom.js";
import { SHOWN, STARTS, labelOf } from "./wording.js";

// `summaries` collects the elements that show the server's words for each setting.
export function switchFor(form, slot, schema, summaries, options = {}) {
  const { key } = slot;
  const { label = labelOf(key) } = options;
  const isOn = slot.value !== undefined;
  const start = () => STARTS[key] ?? form.language.initial(form.language.shapes(schema)[0]);
  // Switched on again, it is as it was.
  const onchange = () => {
    const { former } = form.memory;
    if (isOn) former.set(slot.pointer, slot.value);
    slot.write(isOn ? undefined : (former.get(slot.pointer) ?? start()));
  };
  const toggle = h("input.switch", {
    type: "checkbox",
    role: "switch",
    "aria-label": label,
    checked: isOn,
    onchange,
  });
  const name = h("span", {}, h("b", {}, label), h("small", {}, worded(schema.description)));
  const summary = h("p.summary");
  summaries.push({ key, element: summary });
  const field = {
    binds: true,
    show: SHOWN[key]?.(),
    ...options,
    label,
    title: null,
    help: schema.description,
    isQuiet: true,
  };
  const body = isOn && form.field(slot, schema, field);
  return h(
    `div.setting.${isOn ? "on" : ""}`,
    {},
    h("label", {}, settingIcon(key), name, toggle),
    body,
    summary,
  );
}

export function showSummaries(summaries, settings) {
  for (const { key, element } of summaries) {
    const isAbout = ({ name }) =>
      name === key || (key === "triggers" && ["schedule", "webhook"].includes(name));
    const lines = settings
      .filter(isAbout)
      .map(({ summary, implied }) => `${implied ? "By default. " : ""}${summary}.`);
    fill(element, worded(lines.join("\n")));
  }
}
