// Writes the photo view's state to the screen. It keeps none of its own.

import { caption, drawBoxes, place, trackCaption } from "./boxes.js";
import { curlCommand } from "./curl.js";
import { $, element, percent, setText } from "./dom.js";
import { renderSettings } from "./settings.js";

export function render(view) {
  for (const part of [renderSettings, renderStage, renderDetections, renderRegion, renderCurl]) part(view);
}

function renderStage({ shown, showsSource, busy, webcam }) {
  const hasPicture = showsSource || (busy && Boolean(shown));
  $("frame").hidden = $("hint").hidden = !hasPicture;
  $("frame").inert = $("save").hidden = !showsSource;
  $("stage").ariaBusy = String(busy);
  $("empty").hidden = hasPicture || busy;
  $("busy").hidden = !busy;
  $("camera").classList.toggle("primary", Boolean(webcam));
  $("choose").classList.toggle("primary", !webcam);
  setText($("camera"), !webcam ? "Use the webcam" : webcam.ready ? "Stop the webcam" : "Starting the webcam…");
}

function renderDetections({ source, answer, busy, webcam }) {
  const { detections = [], image, notice } = answer?.reply ?? {};
  const found = detections.filter(({ confidence }) => webcam || confidence >= $("confidence").valueAsNumber);
  drawBoxes($("boxes"), found, image, webcam ? trackCaption : caption);
  $("summary").ariaLive = webcam ? "off" : "polite";
  setText($("count"), answer ? `${found.length} found` : busy ? "Looking…" : source ? "No answer" : "No photo yet");
  setText($("timing"), answer ? `${image.width} × ${image.height} pixels, ${answer.milliseconds} ms there and back` : "");
  setText($("notice"), notice ?? (webcam ? "Keep the webcam still. People get a box once they have moved." : ""));
  $("detections").hidden = !found.length;
  $("detections").tBodies[0].replaceChildren(...found.map(rowOf));
}

function rowOf({ label, confidence, box }) {
  const cells = [label, percent(confidence), ...[box.x, box.y, box.width, box.height].map(Math.round)];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function renderRegion({ region, drafting, classification: { result, failed } }) {
  const verdict = result ? `${result.label}, ${percent(result.confidence)}` : failed ? "No answer" : "Looking…";
  $("selection").hidden = !region;
  if (region) place($("selection"), region);
  $("region-tag").hidden = drafting;
  setText($("region-tag"), verdict);
  setText($("verdict"), region && !drafting ? verdict : "No region yet");
}

function renderCurl({ source, webcam, classifyQuery }) {
  const [name, model] = [source?.name ?? "photo.jpg", $("detector").value];
  const query = { model, min_confidence: $("confidence").value, ...(webcam && { camera: webcam.camera }) };
  const commands = [curlCommand(name, "detect", model ? query : {})];
  if (classifyQuery) commands.push(curlCommand(name, "classify", classifyQuery));
  setText($("curl"), commands.join("\n\n"));
}
