// A camera's recent visits, with their snapshots.

import { $, childOf, element, percent, setText, showList } from "./dom.js";
import { paint } from "./pictures.js";
import { request } from "./requests.js";

const THUMBNAIL_WIDTH = 400;

/** Ids begin anew when the service restarts. */
const keyOf = ({ track_id, start }) => `${track_id} ${start}`;

export function clearVisits() {
  $("visits").replaceChildren();
  $("no-visits").hidden = true;
}

/** A snapshot is fetched when its visit is first seen, and again at its end, when it is the best. */
export async function loadVisits(signal, cameraRoute) {
  const { visits } = await request(`${cameraRoute}/visits`, { signal });
  $("no-visits").hidden = visits.length > 0;
  showList($("visits"), visits, { keyOf, make: makeTile, refresh: refreshTile });
  for (const visit of visits) {
    const tile = childOf($("visits"), keyOf(visit));
    if (tile.snapshot?.end === visit.end) continue;
    // It is refused if newer visits have just pushed this one out.
    const jpeg = await request(`${cameraRoute}/visits/${visit.track_id}/snapshot`, { signal }).catch(() => null);
    if (jpeg) {
      paint(tile.firstChild, await createImageBitmap(jpeg, { resizeWidth: THUMBNAIL_WIDTH, resizeQuality: "medium" }));
      tile.snapshot = { jpeg, end: visit.end };
    }
    signal.throwIfAborted();
  }
}

function makeTile() {
  const parts = [element("canvas"), element("b"), element("span", { className: "quiet" })];
  const tile = element("button", { className: "tile", onclick: () => tile.snapshot && enlarge(tile.snapshot.jpeg) }, ...parts);
  return tile;
}

function refreshTile(tile, { track_id, label, confidence, start, end, zones }) {
  const [, title, details] = tile.children;
  const began = new Date(start);
  const isToday = began.toDateString() === new Date().toDateString();
  const length = end ? `${Math.round((new Date(end) - began) / 1000)} s` : "still here";
  setText(title, `${label} #${track_id}, ${percent(confidence)}`);
  setText(details, [isToday ? began.toLocaleTimeString() : began.toLocaleString(), length, ...zones].join(" · "));
}

async function enlarge(jpeg) {
  paint($("snapshot-picture"), await createImageBitmap(jpeg));
  $("snapshot").showModal();
}
