// The menus of models and the confidence slider, which start from the service's own defaults.

import { $, percent, setText } from "./dom.js";
import { request } from "./requests.js";

const KINDS = ["detector", "classifier"];

export async function loadSettings(signal) {
  const routes = ["models", "openapi.json"];
  const [{ models, ...defaults }, schema] = await Promise.all(routes.map((route) => request(route, { signal })));
  for (const kind of KINDS) {
    $(kind).replaceChildren(...models.filter((model) => model.kind === kind).map(optionOf));
    $(kind).value = defaults[`default_${kind}`];
  }
  const { parameters } = schema.paths["/detect"].post;
  const least = parameters.find(({ name }) => name === "min_confidence").schema.default;
  $("confidence").min = Math.min($("confidence").min, least);
  $("confidence").value = least;
  for (const id of [...KINDS, "confidence"]) $(id).disabled = false;
}

function optionOf({ name, description, labels }) {
  const title = description || labels.join(", ");
  return Object.assign(new Option(`${name} – ${title}`, name), { title });
}

export function renderSettings() {
  for (const kind of KINDS) setText($(`${kind}-description`), $(kind).selectedOptions[0].title);
  setText($("confidence-value"), $("confidence").disabled ? "" : percent($("confidence").value));
}
