// Publishing: what would change, and what to do if someone else has published meanwhile.

import { published } from "../draft.js";
import { call, newId } from "../server.js";
import { applyPatch, structuredPatch } from "../vendor/diff.js";
import { ask } from "./dialogs.js";
import { h, notify, worded } from "./dom.js";
import { checkedSound } from "./trying.js";

// Past this many changed lines, finding the shortest difference takes too long.
const MOST_CHANGES = 3000;

const patchOf = (old, next, context) =>
  structuredPatch("", "", old, next, "", "", { context, maxEditLength: MOST_CHANGES });

function diff(old, next) {
  const hunks = patchOf(old, next, 3)?.hunks;
  if (!hunks) return h("p.muted", {}, "Too much has changed to show it line by line.");
  const line = (text) =>
    h({ "+": "ins", "-": "del" }[text[0]] ?? "span", {}, text.trimEnd() || " ");
  const hunk = ({ newStart, lines }) => [
    h("b", {}, `Line ${newStart}`),
    lines.filter((it) => it[0] !== "\\").map(line),
  ];
  return h("div.diff", { tabindex: 0, role: "group", "aria-label": "Changes" }, hunks.map(hunk));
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
  const { text, data } = editor.source;
  const found = await checkedSound(editor, draft, "The draft cannot be published yet");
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
  if (latest?.text === text)
    return ask("Nothing to publish", h("p", {}, `The draft is the same as v${expected}.`), {});

  const triggers = found.trigger_changes.map(triggerChange);
  const content = [
    isRenamed && h("p", {}, `This makes a new flow. ${draft.name} stays as it is.`),
    diff(latest?.text ?? "", text),
    h(
      "div",
      {},
      h("h3", {}, "Triggers"),
      (triggers.length ? triggers : ["No change."]).map((it) => h("p", {}, worded(it))),
    ),
  ];
  const request = {
    source: text,
    files: draft.files,
    expected_version: expected,
    request_id: newId(),
  };
  const send = async () => {
    const { flow, created } = await call("PublishFlow", request);
    if (isRenamed) {
      await draft.rebase(draft.base, draft.base.text);
      return location.assign(`/flows/${encodeURIComponent(flow.name)}/edit`);
    }
    draft.rebase({ version: flow.version, text, files: draft.files }, text);
    const words = created
      ? `Published as v${flow.version}.`
      : `Saved. Only comments or layout changed, so it is still v${flow.version}.`;
    return notify("published", words, { tone: "success", passing: true });
  };
  return ask(`Publish ${data.name}`, content, { Publish: send }, { wide: true });
}

function overtaken(editor, draft, latest) {
  const { text } = editor.source;
  const own = patchOf(draft.base.text, text, 1);
  const merged = own && applyPatch(latest.text, own);
  const version = `v${latest.version}`;
  const advice = merged
    ? "Your changes touch other lines, so they can be made on top of it."
    : "Your changes touch the same lines. If you keep your text, publishing it undoes these.";
  const content = [
    h("p", {}, `Nothing was published. This is what ${version} changed. ${advice}`),
    diff(draft.base.text, latest.text),
  ];
  const actions = {
    [`Start again from ${version}`]: () => draft.rebase(latest, latest.text),
    [merged ? `Apply my changes to ${version}` : "Keep my text"]: () =>
      draft.rebase(latest, merged || text),
  };
  ask(`Someone has published ${version} since you began`, content, actions, { wide: true });
}
