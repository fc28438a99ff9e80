export const $ = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const percent = (share) => `${Math.round(100 * share)}%`;

/** A new element. Children that are strings stay text. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Screen readers announce each write to a live region, and a write ends a selection. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
