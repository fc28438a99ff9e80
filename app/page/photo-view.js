// Trying a photo or the webcam. Events only call `update`, which derives from the state and the
// menus both the requests that should be running and all that is on screen.

import { $, element } from "./dom.js";
import { clearMessage, showMessage } from "./messages.js";
import { render } from "./photo-render.js";
import { paint, uprightBitmap } from "./pictures.js";
import { roiOf, selectRegions } from "./region.js";
import { request, sleep } from "./requests.js";
import { loadSettings } from "./settings.js";
import { Task } from "./task.js";
import { Webcam } from "./webcam.js";

const REFUSED_FRAME_PAUSE_MS = 1000;

const state = {
  source: null, // what the user asked to see: a File or a Webcam
  shown: null, // what is on the canvas: { source, file, model, reply, milliseconds }
  region: null,
  drafting: false, // the region is still being moved
};
const settings = new Task(loadSettings, update);
const detection = new Task((signal, ...inputs) => (isLive() ? watch : detect)(signal, ...inputs), update);
const classification = new Task(classify, update);

const isLive = () => state.source instanceof Webcam;
const showsSource = () => Boolean(state.shown) && [state.shown.source, state.shown.file].includes(state.source);
const isCurrent = () => showsSource() && state.shown.model === $("detector").value;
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
async function detect(signal, source, model, file = source) {
  const [query, start] = [{ model, min_confidence: $("confidence").min }, performance.now()];
  const reply = await request("detect", { query, body: file, signal });
  const milliseconds = Math.round(performance.now() - start);
  const bitmap = file !== state.shown?.file && (await uprightBitmap(file, reply, signal));
  signal.throwIfAborted();
  if (bitmap) paint($("picture"), bitmap);
  update({ shown: { source, file, model, reply, milliseconds } });
}

async function watch(signal, webcam, model) {
  while (!signal.aborted) {
    try {
      await detect(signal, webcam, model, await webcam.frame());
      clearMessage(Webcam);
    } catch (error) {
      if (signal.aborted) return;
      showMessage(Webcam, error.message);
      await sleep(REFUSED_FRAME_PAUSE_MS, signal);
    }
  }
}

function classify(signal, file) {
  return request("classify", { query: classifyQuery(), body: file, signal });
}

// Events

function open(file) {
  if (file) update({ source: file });
}

/** Leaves the picture that is on the canvas. */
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
  $("copy").onclick = () => {
    getSelection().selectAllChildren($("curl"));
    document.execCommand("copy"); // navigator.clipboard is missing on plain HTTP
  };
  $("save").onclick = () => {
    const { file } = state.shown;
    const link = element("a", { href: URL.createObjectURL(file), download: file.name });
    link.click();
    URL.revokeObjectURL(link.href);
  };
  settings.follow(["once"]);
  update();
}
