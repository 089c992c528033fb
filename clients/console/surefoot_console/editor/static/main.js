// The editor's page. The flow's text is the one source of truth, and each view follows it.

import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { Language } from "./model/language.js";
import { Runs } from "./runs.js";
import { call, keepChecked } from "./server.js";
import { Canvas } from "./views/canvas.js";
import { byId, notify, reporting } from "./views/dom.js";
import { Panel } from "./views/panel.js";
import { publish } from "./views/publishing.js";
import { Toolbar } from "./views/toolbar.js";
import { showRun, tryFlow } from "./views/trying.js";
import { YamlView } from "./views/yaml_view.js";

async function open(name) {
  const [{ schema_json, kinds, secrets }, draft] = await Promise.all([
    call("GetFlowSchema"),
    Draft.open(name),
  ]);
  const editor = new Editor(new Language(JSON.parse(schema_json), kinds), draft.content, secrets);
  const runs = new Runs(editor, name);
  editor.on("refused", (error) => notify("edit", error.message, { passing: true }));
  draft.follow(editor);
  keepChecked(editor);

  const panel = new Panel(editor, runs, (step) => tryFlow(editor, runs, step));
  new Canvas(editor, runs, panel);
  new Toolbar(editor, draft, panel, new YamlView(editor));
  showRun(editor, runs);
  byId("try").onclick = reporting(() => tryFlow(editor, runs));
  byId("publish").onclick = reporting(() => publish(editor, draft));
  byId("editor").ariaBusy = "false";
}

reporting(open)(byId("editor").dataset.name);
