// The banners above every view. Each owner has at most one, and takes down only its own.

import { $, element } from "./dom.js";

const messages = new Map();

/** With `retry`, the banner has a button that calls it. A `calm` one reports no fault. */
export function showMessage(owner, text, { retry, calm } = {}) {
  const changed = messages.get(owner)?.text !== text;
  messages.set(owner, { text, retry, calm });
  if (changed) render();
}

export function clearMessage(owner) {
  if (messages.delete(owner)) render();
}

function render() {
  const banners = Map.groupBy(messages.values(), ({ text }) => text);
  $("messages").replaceChildren(...[...banners.values()].map(([first]) => banner(first)));
}

function banner({ text, retry, calm }) {
  const onclick = () => [...messages.values()].forEach((each) => each.text === text && each.retry?.());
  const button = retry ? element("button", { onclick }, "Try again") : "";
  return element("div", { role: calm ? "status" : "alert" }, element("p", {}, text), button);
}
