// Trying a photo or the webcam. Events only call `update`, which derives from the state and the
// menus both the requests that should be running and all that is on screen.

import { $, copyText, element } from "./dom.js";
import { clearMessage, showMessage } from "./messages.js";
import { render } from "./photo-render.js";
import { paint, uprightBitmap } from "./pictures.js";
import { roiOf, selectRegions } from "./region.js";
import { request } from "./requests.js";
import { loadSettings } from "./settings.js";
import { repeat, Task } from "./task.js";
import { Webcam } from "./webcam.js";

const state = {
  source: null, // what the user asked to see: a File or a Webcam
  shown: null, // what is on the canvas: { source, file, model, reply, milliseconds }
  region: null,
  drafting: false, // the region is still being moved
};
const settings = new Task(loadSettings, update);
const detection = new Task((signal, ...inputs) => (isLive() ? watch : detectPhoto)(signal, ...inputs), update);
const classification = new Task(classify, update);

const isLive = () => state.source instanceof Webcam;
const showsSource = () => Boolean(state.shown) && [state.shown.source, state.shown.file].includes(state.source);
const isCurrent = () => showsSource() && state.shown.source === state.source && state.shown.model === $("detector").value;
const classifyQuery = () => ({ model: $("classifier").value, roi: roiOf(state.region, state.shown.reply.image) });

function update(changes = {}) {
  if ("source" in changes) {
    if (isLive()) state.source.close();
    clearMessage(Webcam);
    state.region = null;
  }
  const { source, shown, region, drafting } = Object.assign(state, changes);
  const model = $("detector").value;
  const needsDetection = source && model && (isLive() ? source.ready : !isCurrent());
  detection.follow(needsDetection ? [source, model] : []);
  classification.follow(region && !drafting ? [shown.file, region, $("classifier").value] : []);
  render({
    ...state,
    webcam: isLive() ? source : null,
    showsSource: showsSource(),
    answer: isCurrent() ? shown : null,
    busy: Boolean(source) && !isCurrent() && !detection.failed,
    classification,
    classifyQuery: region && classifyQuery(),
  });
}

// Requests

/** Asks down to the slider's lowest value, so that moving it needs no request. */
function detectPhoto(signal, file, model) {
  return detect(signal, file, file, { model, min_confidence: $("confidence").min });
}

/** The slider decides what becomes a track, so here the service gets its value. */
function watch(signal, webcam, model) {
  return repeat(signal, 0, async () => {
    const file = await webcam.frame();
    await detect(signal, webcam, file, { model, min_confidence: $("confidence").value, camera: webcam.camera, time: file.lastModified / 1000 });
  });
}

async function detect(signal, source, file, query) {
  const start = performance.now();
  const reply = await request("detect", { query, body: file, signal });
  const milliseconds = Math.round(performance.now() - start);
  const bitmap = file !== state.shown?.file && (await uprightBitmap(file, reply, signal));
  signal.throwIfAborted();
  if (bitmap) paint($("picture"), bitmap);
  update({ shown: { source, file, model: query.model, reply, milliseconds } });
}

function classify(signal, file) {
  return request("classify", { query: classifyQuery(), body: file, signal });
}

// Events

function open(file) {
  if (!file) return;
  update({ source: file });
  if ($("photo-view").hidden) $("photo-link").click();
}

/** Leaves the picture that is on the canvas, which is then searched as a photo. */
function stopWebcam() {
  if (isLive()) update({ source: state.shown?.file ?? null });
}

async function startWebcam() {
  const webcam = new Webcam();
  update({ source: webcam });
  await webcam.open((cause) => {
    stopWebcam();
    showMessage(Webcam, cause);
  });
  update();
}

function setRegion(region, drafting) {
  if (!showsSource()) return;
  if (region) stopWebcam();
  update({ region, drafting });
}

/** Returns the function to tell whether the view is on show. */
export function startPhotoView() {
  selectRegions($("frame"), {
    current: () => state.region,
    prefersScrolling: () => Boolean(state.region) || isLive(),
    onDraft: (region) => setRegion(region, true),
    onChoice: (region) => setRegion(region, false),
  });
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => {
    open($("file").files[0]);
    $("file").value = "";
  };
  $("camera").onclick = ({ detail: clicks }) => {
    if (clicks === 2) return; // a double click counts once
    if (!isLive()) startWebcam();
    else if (state.source.ready) stopWebcam();
  };
  document.addEventListener("paste", (event) => open(event.clipboardData.files[0]));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") open(event.dataTransfer.files[0]);
    });
  }
  $("detector").onchange = $("classifier").onchange = $("confidence").oninput = () => update();
  $("copy").onclick = () => copyText($("curl"));
  $("save").onclick = () => {
    const { file } = state.shown;
    const link = element("a", { href: URL.createObjectURL(file), download: file.name });
    link.click();
    URL.revokeObjectURL(link.href);
  };
  settings.follow(["once"]);
  update();
  return (open) => open || stopWebcam();
}
