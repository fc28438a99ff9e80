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

export function copyText(source) {
  getSelection().selectAllChildren(source);
  document.execCommand("copy"); // navigator.clipboard is missing on plain HTTP
}

/**
 * Gives `parent` one child for each item. A child stays for as long as its key does, and so keeps
 * its focus and its picture. It is made by `make(item)`, and `refresh(child, item)` keeps it true.
 */
export function showList(parent, items, { keyOf = (item) => item, make, refresh }) {
  const keys = items.map(keyOf);
  for (const child of [...parent.children]) if (!keys.includes(child.key)) child.remove();
  items.forEach((item, k) => {
    const child = childOf(parent, keys[k]) ?? Object.assign(make(item), { key: keys[k] });
    if (parent.children[k] !== child) parent.insertBefore(child, parent.children[k]);
    refresh(child, item);
  });
}

export const childOf = (parent, key) => [...parent.children].find((child) => child.key === key);
