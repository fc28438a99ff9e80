// Drawing zones, lines and excluded areas by mouse or touch. The service never hears of them.

import { $, clamp, copyText } from "./dom.js";
import { renderLayout } from "./layout-render.js";
import { newShape, shapesOf } from "./layout.js";
import { ARROWS, pointOf, SLOP_PIXELS } from "./region.js";

const EDGE_PIXELS = 8; // on screen; a point this near to an edge goes onto it
const KEY_STEP = 0.005;

const drafts = new Map(); // the shapes of each camera that the user has changed, by its name
let camera = null; // the state of the one on show
let filed = { json: "", shapes: [] }; // its layout in the cameras file
let sketch = null; // the shape that is being drawn
let drag = null;

const shapes = () => drafts.get(camera.name) ?? filed.shapes;
const render = () => camera && renderLayout({ camera, shapes: shapes(), sketch, change, remove, nudge });

/** Takes the state of the camera on show, or null while there is no picture to draw on. */
export function editLayout(shown) {
  if (shown?.name !== camera?.name) sketch = drag = null;
  camera = shown;
  $("tools").hidden = $("layout").hidden = $("layout-hint").hidden = !camera;
  if (!camera) return;
  const json = JSON.stringify([camera.name, camera.zones, camera.lines, camera.excluded, camera.image]);
  if (json !== filed.json) filed = { json, shapes: shapesOf(camera) };
  render();
}

/** Every change goes through here, so that a later state of the camera cannot undo it. */
function change(edit) {
  drafts.set(camera.name, shapes());
  edit(shapes());
  render();
}

function remove(shape) {
  change((all) => all.splice(all.indexOf(shape), 1));
}

function discard() {
  drafts.delete(camera.name);
  filed.shapes = shapesOf(camera);
  render();
}

function setSketch(shape) {
  [sketch, drag] = [shape, null];
  render();
}

function finish() {
  if (sketch.points.length < (sketch.kind === "lines" ? 2 : 3)) return render();
  change((all) => all.push(sketch));
  setSketch(null);
}

// Points

function onWholePixel(point) {
  const sides = [camera.image.width, camera.image.height];
  return point.map((share, axis) => Math.round(clamp(share, 0, 1) * sides[axis]) / sides[axis]);
}

function pointAt(event) {
  const sides = [$("live").clientWidth, $("live").clientHeight];
  const snapped = (share, axis) => (Math.min(share, 1 - share) * sides[axis] < EDGE_PIXELS ? Math.round(share) : share);
  return onWholePixel(pointOf(event, $("live")).map(snapped));
}

function nudge(point, event) {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const step = Math.max(KEY_STEP, 1 / Math.min(camera.image.width, camera.image.height));
  move(point, onWholePixel(point.map((share, axis) => share + step * ARROWS[event.key][axis])));
}

function move(point, to) {
  change(() => Object.assign(point, to));
}

// Gestures: a tap adds a point, a drag from a point moves it, and a first drag draws a whole shape.

function press(down) {
  const { point } = down.target; // of a handle
  if (!down.isPrimary || down.button !== 0 || !(point || sketch)) return;
  drag = { down, point, spans: !point && !sketch.points.length, moved: false };
  $("live").setPointerCapture(down.pointerId);
}

function pull(event) {
  if (event.pointerId !== drag?.down.pointerId) return;
  drag.moved ||= Math.hypot(event.clientX - drag.down.clientX, event.clientY - drag.down.clientY) >= SLOP_PIXELS;
  if (!drag.moved) return;
  if (drag.point) move(drag.point, pointAt(event));
  else if (drag.spans) {
    const [[x0, y0], [x, y]] = [pointAt(drag.down), pointAt(event)];
    sketch.points = sketch.kind === "lines" ? [[x0, y0], [x, y]] : [[x0, y0], [x, y0], [x, y], [x0, y]];
    render();
  }
}

function release(event) {
  if (event.pointerId !== drag?.down.pointerId) return;
  const { down, point, spans, moved } = drag;
  drag = null;
  if (!sketch || event.type === "pointercancel") return;
  if (point) {
    if (!moved && [sketch.points[0], sketch.points.at(-1)].includes(point)) finish();
    return;
  }
  const spanned = spans && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= 3 * SLOP_PIXELS;
  if (!spanned) sketch.points = [...(spans ? [] : sketch.points), pointAt(event)];
  if (spanned || sketch.kind === "lines") finish();
  else render();
}

export function startLayoutEditor() {
  Object.assign($("live"), { onpointerdown: press, onpointermove: pull, onpointerup: release, onpointercancel: release });
  for (const button of $("kinds").children) {
    button.onclick = () => {
      setSketch(newShape(button.value, shapes()));
      $("live").focus();
    };
  }
  $("finish").onclick = finish;
  $("undo").onclick = () => setSketch({ ...sketch, points: sketch.points.slice(0, -1) });
  $("cancel").onclick = () => setSketch(null);
  $("live").onkeydown = ({ key }) => {
    if (sketch) ({ Enter: $("finish"), Backspace: $("undo"), Escape: $("cancel") })[key]?.click();
  };
  $("discard").onclick = discard;
  $("copy-toml").onclick = () => copyText($("toml"));
}
