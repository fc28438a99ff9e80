// Showing a file as the service sees it.

import { request } from "./requests.js";

const DRAWN_SIDE = 1600;
const HEADER_BYTES = 2 ** 18;
const NOTHING_TO_FIND = { draw: true, min_confidence: 1, roi: "0,0,1,1" };

/** A bitmap of `file` that the boxes of `reply` fit. */
export async function uprightBitmap(file, reply, signal) {
  const own = (await turnsAlike(file)) && (await createImageBitmap(file).catch(() => null));
  if (own && own.width === reply.image.width && own.height === reply.image.height) return own;
  const query = { model: reply.model, ...NOTHING_TO_FIND };
  return createImageBitmap(await request("detect", { query, body: file, signal }));
}

/** The only orientation that every browser obeys is a JPEG's EXIF. */
async function turnsAlike(file) {
  const header = new TextDecoder("latin1").decode(await file.slice(0, HEADER_BYTES).arrayBuffer());
  return header.startsWith("\xff\xd8") && !header.includes("tiff:Orientation");
}

export function paint(canvas, bitmap) {
  const scale = Math.min(1, DRAWN_SIDE / Math.max(bitmap.width, bitmap.height));
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  canvas.parentElement.style.setProperty("--aspect", bitmap.width / bitmap.height);
  bitmap.close();
}
