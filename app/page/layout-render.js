// Writes a camera's layout to the screen: over its picture, as a list, and as TOML.

import { place } from "./boxes.js";
import { $, element, setText, showList } from "./dom.js";
import { captionOf, faultOf, shapesOf, TITLES, tomlOf } from "./layout.js";

const LONGEST_NAME = 200;
const HINTS = {
  none: "Drag a point to move it. People are judged at their feet, so draw on the ground.",
  line: "Tap or click its two ends, or drag from one to the other.",
  polygon: "Tap or click each corner, then the first again. Or drag for a rectangle.",
};

export function renderLayout(view) {
  for (const part of [renderTools, renderOutlines, renderHandles, renderList, renderToml]) part(view);
}

function renderTools({ sketch }) {
  $("kinds").hidden = Boolean(sketch);
  $("sketching").hidden = !sketch;
  $("live").classList.toggle("sketching", Boolean(sketch));
  $("finish").disabled = !(sketch?.points.length >= 3);
  $("undo").disabled = !sketch?.points.length;
  setText($("layout-hint"), HINTS[!sketch ? "none" : sketch.kind === "lines" ? "line" : "polygon"]);
}

function renderOutlines({ shapes, sketch }) {
  showList($("outlines"), sketch ? [...shapes, sketch] : shapes, {
    make: () => document.createElementNS($("outlines").namespaceURI, "path"),
    refresh(path, shape) {
      path.setAttribute("class", shape.kind);
      path.setAttribute("d", shape.points.length ? `M${shape.points.join(" ")}${shape === sketch ? "" : "Z"}` : "");
    },
  });
  showList($("shape-tags"), shapes, {
    make: ({ kind }) => element("span", { className: `tag ${kind}` }),
    refresh(tag, shape) {
      const [x, y] = shape.points[0];
      setText(place(tag, { x, y }), captionOf(shape, shapes));
    },
  });
}

/** While a shape is drawn, only its own points can be caught, so that it may touch another. */
function renderHandles({ shapes, sketch, nudge }) {
  const handles = (sketch ? [sketch] : shapes).flatMap((shape) => shape.points.map((point, k) => ({ shape, point, k })));
  showList($("handles"), handles, {
    keyOf: ({ point }) => point,
    make: ({ shape, point }) => element("button", { className: `handle ${shape.kind}`, point, onkeydown: (event) => nudge(point, event) }),
    refresh(handle, { shape, point: [x, y], k }) {
      place(handle, { x, y }).ariaLabel = `Point ${k + 1} of ${shape.name ?? "an excluded area"}; arrows move it`;
    },
  });
}

function renderList({ camera, shapes, change, remove }) {
  const make = (shape) => {
    const oninput = () => change(() => (shape.name = name.value));
    const name = element("input", { value: shape.name, maxLength: LONGEST_NAME, autocapitalize: "off", oninput });
    const title = element("label", { className: shape.kind }, element("b", {}, TITLES[shape.kind]), shape.name === null ? "" : name);
    return element("li", {}, title, element("button", { onclick: () => remove(shape) }, "Delete"), element("p", { role: "status" }));
  };
  const refresh = (row, shape) => {
    if (shape.name === null) setText(row.querySelector("b"), captionOf(shape, shapes));
    setText(row.lastChild, faultOf(shape, shapes, camera.image));
  };
  showList($("shapes"), shapes, { make, refresh });
}

function renderToml({ camera, shapes }) {
  const faulty = shapes.some((shape) => faultOf(shape, shapes, camera.image));
  const toml = tomlOf(shapes, camera);
  const changed = toml !== tomlOf(shapesOf(camera), camera);
  setText($("toml"), faulty ? "Mend the marked shape above to get the TOML." : toml);
  $("copy-toml").disabled = faulty;
  $("unsaved").hidden = $("discard").hidden = !changed;
}
