// Publishing: what would change, and what to do if someone else has published meanwhile.

import { published } from "../draft.js";
import { changedPaths, fileAt, isSameContent, textOf } from "../model/files.js";
import { merged, patchOf } from "../model/merging.js";
import { call, newId } from "../server.js";
import { ask } from "./dialogs.js";
import { h, notify, worded } from "./dom.js";
import { checkedSound } from "./trying.js";

function diff(old, next, label) {
  const hunks = patchOf(old, next, 3)?.hunks;
  if (!hunks) return h("p.muted", {}, "Too much has changed to show it line by line.");
  const line = (text) =>
    h({ "+": "ins", "-": "del" }[text[0]] ?? "span", {}, text.trimEnd() || " ");
  const hunk = ({ newStart, lines }) => [
    h("b", {}, `Line ${newStart}`),
    lines.filter((it) => it[0] !== "\\").map(line),
  ];
  return h("div.diff", { tabindex: 0, role: "group", "aria-label": label }, hunks.map(hunk));
}

// The changes to the flow's text, and then to each script file.
function diffs(old, next) {
  const file = (path) => {
    const [before, after] = [old, next].map(({ files }) => fileAt(files, path));
    const texts = [before, after].map((bytes) => textOf(bytes ?? ""));
    const state = before === undefined ? "is new" : after === undefined ? "is removed" : "changes";
    const hasLines = after !== undefined && !texts.includes(undefined) && texts[0] !== texts[1];
    return h(
      "div.file-changes",
      {},
      h("p", {}, h("code", {}, path), ` ${state}.`),
      hasLines && diff(...texts, `Changes to ${path}`),
    );
  };
  return [
    old.text !== next.text && diff(old.text, next.text, "Changes"),
    changedPaths(old.files, next.files).map(file),
  ];
}

function triggerChange({ change, trigger, previous }) {
  const name = ({ webhook, schedule, timezone }) =>
    webhook
      ? `the webhook \`POST /hooks/${webhook}\``
      : `the schedule \`${schedule}\` in ${timezone}`;
  if (change !== "changed") return `${change === "added" ? "Adds" : "Removes"} ${name(trigger)}.`;
  return `Changes ${name(previous)}${name(previous) === name(trigger) ? "" : ` to ${name(trigger)}`}.`;
}

export async function publish(editor, draft) {
  const { content: own, data } = editor;
  const found = await checkedSound(editor, "The draft cannot be published yet");
  if (!found) return;
  const isRenamed = data.name !== draft.name;
  const latest = await published(data.name, 0);
  const expected = isRenamed ? 0 : draft.base.version;
  if (latest && isRenamed) {
    return ask(
      `${data.name} is published already`,
      h("p", {}, "Choose another name, or open that flow and edit it."),
      {},
    );
  }
  if (latest && (latest.version !== expected || latest.text !== draft.base.text))
    return overtaken(editor, draft, latest);
  if (latest && isSameContent(latest, own))
    return ask("Nothing to publish", h("p", {}, `The draft is the same as v${expected}.`), {});

  const triggers = found.trigger_changes.map(triggerChange);
  const content = [
    isRenamed && h("p", {}, `This makes a new flow. ${draft.name} stays as it is.`),
    diffs(latest ?? { text: "", files: {} }, own),
    h(
      "div",
      {},
      h("h3", {}, "Triggers"),
      (triggers.length ? triggers : ["No change."]).map((it) => h("p", {}, worded(it))),
    ),
  ];
  const request = {
    source: own.text,
    files: own.files,
    expected_version: expected,
    request_id: newId(),
  };
  const send = async () => {
    const { flow, created } = await call("PublishFlow", request);
    if (isRenamed) {
      await draft.rebase(draft.base);
      return location.assign(`/flows/${encodeURIComponent(flow.name)}/edit`);
    }
    draft.rebase({ version: flow.version, ...own });
    const words = created
      ? `Published as v${flow.version}.`
      : `Saved. Only comments or layout changed, so it is still v${flow.version}.`;
    return notify("published", words, { tone: "success", passing: true });
  };
  return ask(`Publish ${data.name}`, content, { Publish: send }, { wide: true });
}

function overtaken(editor, draft, latest) {
  const both = merged(draft.base, editor.content, latest);
  const version = `v${latest.version}`;
  const advice = both
    ? "Your changes touch other lines, so they can be made on top of it."
    : "Your changes touch the same lines. If you keep your text, publishing it undoes these.";
  const content = [
    h("p", {}, `Nothing was published. This is what ${version} changed. ${advice}`),
    diffs(draft.base, latest),
  ];
  const actions = {
    [`Start again from ${version}`]: () => draft.rebase(latest),
    [both ? `Apply my changes to ${version}` : "Keep my text"]: () =>
      draft.rebase(latest, both ?? editor.content),
  };
  ask(`Someone has published ${version} since you began`, content, actions, { wide: true });
}
