// Boxes and their tags, over a picture of any size on screen.

import { element, percent } from "./dom.js";

/** Tells the style sheet where something belongs, in shares of the picture. */
export function place(target, shares) {
  for (const [name, share] of Object.entries(shares)) target.style.setProperty(`--${name}`, share);
  return target;
}

export function caption({ label, confidence }) {
  return label === "person" ? percent(confidence) : `${label} ${percent(confidence)}`;
}

export const trackCaption = (track) => `#${track.track_id} ${caption(track)}`;

/** Fills an `.overlay` with detections as /detect gives them, the best on top. */
export function drawBoxes(overlay, detections, image, captionOf = caption) {
  const parts = detections.toReversed().flatMap((found) => {
    const { x, y, width, height } = found.box;
    const shares = { x: x / image.width, y: y / image.height, width: width / image.width, height: height / image.height };
    const box = element("div", { className: "box" });
    const tag = element("span", { className: "tag" }, captionOf(found));
    return [place(box, shares), place(tag, shares)];
  });
  overlay.replaceChildren(...parts);
}
