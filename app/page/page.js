const $ = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${Math.round(100 * share)}%`;
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const DRAWN_SIDE = 1600;

let photo = null; // a File or Blob
let reply = null; // its detections, down to the slider's lowest value
let region = null; // shares of the photo: { x, y, width, height }
let stream = null; // the webcam's
const latest = { detect: 0, classify: 0 }; // an older request's answer is dropped

function report(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}

async function call(route, query = {}, body = undefined) {
  const headers = $("key").value ? { "X-API-Key": $("key").value } : {};
  const method = body ? "POST" : "GET";
  const response = await fetch(`${route}?${new URLSearchParams(query)}`, { method, headers, body });
  if (response.status === 401) $("key-row").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

async function loadModels() {
  const { models, ...defaults } = await (await call("models")).json();
  for (const kind of ["detector", "classifier"]) {
    const fitting = models.filter((model) => model.kind === kind);
    $(kind).replaceChildren(...fitting.map(({ name }) => new Option(name, name)));
    $(kind).value = defaults[`default_${kind}`];
  }
  report(null);
  showCurl();
}

// Detection

async function detect() {
  if (!photo) return;
  const [ticket, asked, start] = [++latest.detect, photo, performance.now()];
  const query = { model: $("detector").value, min_confidence: $("confidence").min };
  try {
    const answer = await (await call("detect", query, asked)).json();
    const milliseconds = Math.round(performance.now() - start);
    // The service draws the formats that this browser cannot read.
    const bitmap = await createImageBitmap(asked).catch(async () => {
      const drawn = await call("detect", { ...query, min_confidence: 1, draw: true }, asked);
      return createImageBitmap(await drawn.blob());
    });
    if (ticket !== latest.detect) return;
    reply = answer;
    showPicture(bitmap);
    $("timing").textContent = `${reply.image.width} × ${reply.image.height} pixels, ${milliseconds} ms there and back`;
    report(null);
  } catch (error) {
    if (ticket !== latest.detect) return;
    reply = null;
    $("timing").textContent = "";
    stopCamera();
    report(error);
  }
  showDetections();
}

function showPicture(bitmap) {
  const canvas = $("picture");
  const scale = Math.min(1, DRAWN_SIDE / Math.max(bitmap.width, bitmap.height));
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  $("frame").style.width = `min(100%, ${(72 * bitmap.width) / bitmap.height}vh)`;
  bitmap.close();
}

function place(element, { x, y, width, height }) {
  const [left, top, across, down] = [x, y, width, height].map((share) => `${100 * share}%`);
  Object.assign(element.style, { left, top, width: across, height: down });
}

function showDetections() {
  const least = $("confidence").valueAsNumber;
  $("confidence-value").textContent = percent(least);
  $("frame").hidden = $("hint").hidden = !reply;
  $("empty").hidden = Boolean(reply);
  const shown = reply?.detections.filter((found) => found.confidence >= least) ?? [];
  const boxes = shown.map(({ label, confidence, box }) => {
    const { width, height } = reply.image;
    const element = document.createElement("div");
    element.className = box.y / height < 0.04 ? "box high" : "box";
    place(element, { x: box.x / width, y: box.y / height, width: box.width / width, height: box.height / height });
    const tag = element.appendChild(document.createElement("span"));
    tag.textContent = label === "person" ? percent(confidence) : `${label} ${percent(confidence)}`;
    return element;
  });
  $("boxes").replaceChildren(...boxes.reverse());
  $("count").textContent = reply ? `${shown.length} found` : "No photo yet";
  showCurl();
}

function showCurl() {
  const [route, query] = region
    ? ["classify", { model: $("classifier").value, roi: roi() }]
    : ["detect", { model: $("detector").value, min_confidence: $("confidence").value }];
  const url = new URL(`${route}?${new URLSearchParams(query)}`.replaceAll("%2C", ","), location.href);
  const key = $("key-row").hidden ? "" : ' -H "X-API-Key: $PASSERBY_API_KEY"';
  const file = shellQuoted(`@${photo?.name ?? "photo.jpg"}`);
  $("curl").textContent = `curl${key} --data-binary ${file} ${shellQuoted(url.href)}`;
}

// Classifying a region

function roi() {
  const { width, height } = reply.image;
  const near = [region.x * width, region.y * height].map(Math.floor);
  const far = [(region.x + region.width) * width, (region.y + region.height) * height].map(Math.ceil);
  return [...near, ...far].join();
}

function setRegion(value) {
  region = value;
  latest.classify++;
  $("region").hidden = !region;
  if (region) place($("region"), region);
  $("verdict").textContent = region ? "…" : "No region yet";
  showCurl();
}

async function classify() {
  if (!region) return;
  const ticket = ++latest.classify;
  try {
    const answer = await (await call("classify", { model: $("classifier").value, roi: roi() }, photo)).json();
    if (ticket === latest.classify) $("verdict").textContent = `${answer.label}, ${percent(answer.confidence)}`;
  } catch (error) {
    report(error);
  }
  showCurl();
}

function pointOf(event) {
  const { left, top, width, height } = $("frame").getBoundingClientRect();
  return [clamp((event.clientX - left) / width, 0, 1), clamp((event.clientY - top) / height, 0, 1)];
}

$("frame").onpointerdown = (down) => {
  const [x0, y0] = pointOf(down);
  stopCamera();
  setRegion(null);
  $("frame").setPointerCapture(down.pointerId);
  $("frame").onpointermove = (move) => {
    const [x, y] = pointOf(move);
    setRegion({ x: Math.min(x, x0), y: Math.min(y, y0), width: Math.abs(x - x0), height: Math.abs(y - y0) });
  };
};

$("frame").onpointerup = $("frame").onpointercancel = () => {
  $("frame").onpointermove = null;
  if (region && Math.min(region.width, region.height) < 0.01) setRegion(null);
  classify();
};

$("frame").onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (event.key === "Escape") return setRegion(null);
  if (!step && event.key !== "Enter") return;
  event.preventDefault();
  stopCamera();
  let { x, y, width, height } = region ?? { x: 0.4, y: 0.25, width: 0.2, height: 0.5 };
  const [dx, dy] = (step ?? [0, 0]).map((direction) => 0.02 * direction);
  if (event.shiftKey) [width, height] = [clamp(width + dx, 0.02, 1 - x), clamp(height + dy, 0.02, 1 - y)];
  else [x, y] = [clamp(x + dx, 0, 1 - width), clamp(y + dy, 0, 1 - height)];
  setRegion({ x, y, width, height });
  if (!step) classify();
};

// Where photos come from

function open(file) {
  if (!file) return;
  stopCamera();
  setRegion(null);
  photo = file;
  $("count").textContent = "Looking…";
  detect();
}

function stopCamera() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
  $("camera").ariaPressed = "false";
  $("summary").ariaLive = "polite";
}

async function runCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the webcam only on localhost or HTTPS.");
  const own = (stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }));
  $("camera").ariaPressed = "true";
  $("summary").ariaLive = "off";
  setRegion(null);
  const video = Object.assign(document.createElement("video"), { srcObject: own, muted: true, playsInline: true });
  await video.play();
  const still = document.createElement("canvas");
  while (stream === own) {
    [still.width, still.height] = [video.videoWidth, video.videoHeight];
    still.getContext("2d").drawImage(video, 0, 0);
    const frame = await new Promise((resolve) => still.toBlob(resolve, "image/jpeg", 0.85));
    if (stream !== own) break;
    photo = frame;
    await detect();
    await new Promise(requestAnimationFrame);
  }
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  open($("file").files[0]);
  $("file").value = "";
};
$("camera").onclick = () => (stream ? stopCamera() : runCamera().catch(report));
document.addEventListener("paste", (event) => open(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });
}

$("detector").onchange = () => (photo ? detect() : showCurl());
$("classifier").onchange = classify;
$("confidence").oninput = showDetections;
$("key").onchange = () => loadModels().then(detect, report);
$("copy").onclick = () => {
  getSelection().selectAllChildren($("curl"));
  navigator.clipboard?.writeText($("curl").textContent).catch(report);
};

showDetections();
loadModels().catch(report);
