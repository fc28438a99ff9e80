// The service's cameras. As in the photo view, `update` derives the running requests and the screen.

import { drawBoxes, trackCaption } from "./boxes.js";
import { $, childOf, element, setText, showList } from "./dom.js";
import { editLayout, startLayoutEditor } from "./layout-editor.js";
import { paint } from "./pictures.js";
import { request } from "./requests.js";
import { repeat, Task } from "./task.js";
import { clearVisits, loadVisits } from "./visits.js";

const FRAME_INTERVAL_MS = 200;
const LIST_INTERVAL_MS = 1000;
const THUMBNAIL_SIDE = 320;

const state = {
  open: false,
  cameras: null, // as /cameras gives them
  wanted: null, // the name that the user chose
  shown: null, // the state of the camera on the canvas, at that frame
};
const polling = (interval, step) => new Task((signal, ...inputs) => repeat(signal, interval, () => step(signal, ...inputs)), update);
const list = polling(LIST_INTERVAL_MS, async (signal) => update(await request("cameras", { signal })));
const picture = polling(FRAME_INTERVAL_MS, loadPicture);
const thumbnails = polling(LIST_INTERVAL_MS, loadThumbnails);
const visits = polling(LIST_INTERVAL_MS, (signal, name) => loadVisits(signal, routeOf(name)));

const routeOf = (name) => `cameras/${encodeURIComponent(name)}`;
const chosenCamera = () => state.cameras?.find(({ name }) => name === state.wanted) ?? state.cameras?.[0];

function update(changes = {}) {
  const before = chosenCamera()?.name;
  const { open, cameras } = Object.assign(state, changes);
  const [camera, watched] = [chosenCamera(), open && !document.hidden];
  if (camera?.name !== before) {
    state.shown = null;
    clearVisits();
  }
  render(camera);
  const pictured = cameras?.length > 1 ? cameras.filter(({ image }) => image) : [];
  list.follow(watched ? ["all"] : []);
  picture.follow(watched && camera?.image ? [camera.name] : []);
  thumbnails.follow(watched ? pictured.map(({ name }) => name) : []);
  visits.follow(watched && camera ? [camera.name] : []);
}

// Requests

/** The frame comes bare, since the zones on it are the user's to change. */
async function loadPicture(signal, name) {
  const camera = await request(routeOf(name), { signal });
  if (camera.image && camera.frames !== state.shown?.frames) await paintFrame($("live-picture"), name, { draw: false }, signal);
  if (camera.image) update({ shown: camera });
}

async function loadThumbnails(signal, ...names) {
  for (const name of names) {
    const { frames } = state.cameras.find((camera) => camera.name === name);
    const canvas = childOf($("wall"), name).querySelector("canvas");
    if (canvas.frames !== frames) await paintFrame(canvas, name, { max_side: THUMBNAIL_SIDE }, signal);
    canvas.frames = frames;
  }
}

async function paintFrame(canvas, name, query, signal) {
  const bitmap = await createImageBitmap(await request(`${routeOf(name)}/frame`, { query, signal }));
  signal.throwIfAborted();
  paint(canvas, bitmap);
}

// The screen

function render(camera) {
  const { cameras, shown } = state;
  $("cameras-loading").hidden = Boolean(cameras);
  $("no-cameras").hidden = cameras?.length !== 0;
  $("station").hidden = !camera;
  $("wall").hidden = !(cameras?.length > 1);
  showList($("wall"), cameras ?? [], { keyOf: ({ name }) => name, make: makeTile, refresh: refreshTile });
  editLayout(shown);
  if (!camera) return;
  const isLive = Boolean(shown && camera.online && camera.image);
  setText($("camera-name"), camera.name);
  setText($("camera-status"), statusOf(camera));
  setText($("camera-details"), detailsOf(camera));
  $("live").hidden = !shown;
  $("live").classList.toggle("stale", !isLive);
  $("no-picture").hidden = Boolean(shown);
  setText($("no-picture"), camera.image ? "Loading…" : adviceFor(camera));
  drawBoxes($("tracks"), isLive ? shown.tracks : [], shown?.image, trackCaption);
}

function statusOf({ online, image, occupancy }) {
  return !online ? "Offline" : image ? `${occupancy.count} in view` : "No frame yet";
}

function detailsOf({ problem, image, model, occupancy, notice }) {
  const zones = Object.entries(occupancy.zones).map(([zone, count]) => `${count} in ${zone}`);
  const size = image && `${image.width} × ${image.height} pixels`;
  return [problem, ...zones, size, `model ${model}`, notice].filter(Boolean).join(" · ");
}

function adviceFor({ kind, name }) {
  if (kind === "live") return "Waiting for the camera's first frame.";
  return `This camera has no source. Send its frames to POST /detect?${new URLSearchParams({ camera: name })}`;
}

function makeTile({ name }) {
  const parts = [element("canvas"), element("b", {}, name), element("span", { className: "quiet" })];
  return element("button", { className: "tile", onclick: () => update({ wanted: name }) }, ...parts);
}

function refreshTile(tile, camera) {
  tile.ariaPressed = String(camera === chosenCamera());
  tile.classList.toggle("stale", !camera.online);
  setText(tile.lastChild, statusOf(camera));
}

/** Returns the function to tell whether the view is on show. */
export function startCamerasView() {
  startLayoutEditor();
  document.addEventListener("visibilitychange", () => update());
  return (open) => update({ open });
}
