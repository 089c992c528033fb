// Sends a form without leaving the page, so that it and its neighbours keep what was typed.

import { morph } from "./morph.js";
import { fetchPage, interrupt, page, schedule, show, takeKey, warn } from "./page.js";

const sending = new WeakSet();

export async function send(form, submitter) {
  if (sending.has(form)) return;
  sending.add(form);
  interrupt();
  const body = new URLSearchParams(new FormData(form, submitter));
  const post = () => fetchPage(form.getAttribute("action"), { method: "POST", body });
  let answer = await post();
  if (answer.response?.status === 403) {
    takeKey(answer.next);
    body.set("key", form.elements.key.value);
    answer = await post();
  }
  const { outcome, response, next } = answer;
  const source = next?.getElementById("page").dataset.source;
  const isHere = source && new URL(source, location).pathname === location.pathname;
  if (response?.ok && !isHere) return location.assign(response.url);

  interrupt();
  sending.delete(form);
  warn(outcome);
  if (form.popover) form.hidePopover();
  // The same nonce would have the next sending taken for a repeat of this one.
  if (response?.ok) form.elements.nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("");
  if (isHere) show(next, "answer");
  else {
    const unsent = document.getElementById("unsent").content.cloneNode(true);
    morph(document.getElementById("refusal"), (next ?? unsent).getElementById("refusal"), "answer");
  }
  page.querySelector("[aria-invalid]")?.focus();
  schedule();
}

// A text is a textarea, so that pasted lines survive. Enter sends it, and Shift+Enter breaks a line.
export function sendOnEnter(event) {
  const field = event.target;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (!field.matches("textarea[data-one-line]") || field.value.includes("\n")) return;
  event.preventDefault();
  field.form.requestSubmit();
}
