// Choosing a region, { x, y, width, height } in shares of the picture, by mouse, touch or keyboard.

import { clamp } from "./dom.js";

export const SLOP_PIXELS = 5;
const LEAST_SIDE = 0.01;
const KEY_STEP = 0.02;
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FIRST_REGION = { x: 0.4, y: 0.25, width: 0.2, height: 0.5 };
const STEEPEST_DIAGONAL = 5; // height to width; a standing person's is about 2.5

export function pointOf(event, frame) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [clamp((event.clientX - left) / width, 0, 1), clamp((event.clientY - top) / height, 0, 1)];
}

/** The region as the service's `roi`. */
export function roiOf({ x, y, width, height }, image) {
  const near = [x * image.width, y * image.height].map(Math.floor);
  const far = [(x + width) * image.width, (y + height) * image.height].map(Math.ceil);
  return [...near, ...far].join();
}

/**
 * `current()` gives the region on show, `onDraft` gets one that is still being moved, and
 * `onChoice` the final one, or null. While `prefersScrolling()`, a finger draws only sideways.
 */
export function selectRegions(frame, { current, prefersScrolling, onDraft, onChoice }) {
  let drag = null;

  frame.onpointerdown = (down) => {
    if (!down.isPrimary || down.button !== 0) return;
    drag = { down, start: pointOf(down, frame), purpose: "tap" };
    frame.setPointerCapture(down.pointerId);
  };

  frame.onpointermove = (move) => {
    if (move.pointerId !== drag?.down.pointerId) return;
    if (drag.purpose === "tap") drag.purpose = purposeOf(drag.down, move, prefersScrolling());
    if (drag.purpose !== "draw") return;
    const [[x0, y0], [x, y]] = [drag.start, pointOf(move, frame)];
    onDraft({ x: Math.min(x, x0), y: Math.min(y, y0), width: Math.abs(x - x0), height: Math.abs(y - y0) });
  };

  // The browser scrolls, and cancels the pointer, unless this stops it.
  const holdStill = (event) => drag?.purpose === "draw" && event.cancelable && event.preventDefault();
  frame.addEventListener("touchmove", holdStill, { passive: false });

  frame.onpointerup = frame.onpointercancel = (end) => {
    if (end.pointerId !== drag?.down.pointerId) return;
    const [{ purpose }, region] = [drag, current()];
    drag = null;
    if (purpose === "draw") onChoice(region && Math.min(region.width, region.height) >= LEAST_SIDE ? region : null);
    else if (purpose === "tap" && end.type === "pointerup") onChoice(null);
  };

  frame.onkeydown = (event) => {
    const region = current() ?? FIRST_REGION;
    if (event.key === "Escape") onChoice(null);
    else if (event.key === "Enter") onChoice(region);
    else if (event.key in ARROWS) onDraft(nudged(region, ARROWS[event.key], event.shiftKey));
    else return;
    event.preventDefault();
  };
}

function purposeOf(down, move, prefersScrolling) {
  const [across, along] = [move.clientX - down.clientX, move.clientY - down.clientY].map(Math.abs);
  if (Math.hypot(across, along) < SLOP_PIXELS) return "tap";
  const steep = along > across * (prefersScrolling ? 1 : STEEPEST_DIAGONAL);
  return down.pointerType !== "mouse" && steep ? "scroll" : "draw";
}

function nudged({ x, y, width, height }, direction, resize) {
  const [dx, dy] = direction.map((sign) => KEY_STEP * sign);
  if (resize) return { x, y, width: clamp(width + dx, KEY_STEP, 1 - x), height: clamp(height + dy, KEY_STEP, 1 - y) };
  return { x: clamp(x + dx, 0, 1 - width), y: clamp(y + dy, 0, 1 - height), width, height };
}
