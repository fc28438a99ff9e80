// A camera's layout as a list of shapes, { kind, name, points }, and as TOML.
// `kind` is the key in the cameras file. Points are in shares of the picture, so they stretch with it.

export const TITLES = { zones: "Zone", lines: "Line", excluded: "Excluded area" };

export function shapesOf({ zones, lines, excluded, image }) {
  const shape = (kind, name, points) => ({ kind, name, points: points.map(([x, y]) => [x / image.width, y / image.height]) });
  return [
    ...Object.entries(zones).map((entry) => shape("zones", ...entry)),
    ...Object.entries(lines).map((entry) => shape("lines", ...entry)),
    ...excluded.map((points) => shape("excluded", null, points)),
  ];
}

export function newShape(kind, shapes) {
  if (kind === "excluded") return { kind, name: null, points: [] };
  for (let number = 1; ; number++) {
    const name = `${TITLES[kind].toLowerCase()}_${number}`;
    if (!shapes.some((shape) => shape.name === name)) return { kind, name, points: [] };
  }
}

/** An excluded area has no name, so it goes by its number. */
export function captionOf(shape, shapes) {
  return shape.name ?? `${TITLES.excluded} ${shapes.filter(({ name }) => name === null).indexOf(shape) + 1}`;
}

/** Why the service would refuse the shape, or "". */
export function faultOf(shape, shapes, image) {
  const { kind, name } = shape;
  if (name === "") return "It needs a name.";
  if (name && shapes.find((other) => other.kind === kind && other.name === name) !== shape) return "That name is taken.";
  const [[x0, y0], ...others] = pixelsOf(shape, image);
  const sides = others.map(([x, y]) => [x - x0, y - y0]);
  if (kind === "lines") return sides[0].some(Boolean) ? "" : "Move its ends apart.";
  const encloses = sides.some(([ax, ay]) => sides.some(([bx, by]) => (ax * by - ay * bx) / 2 > 1));
  return encloses ? "" : "It encloses nothing: move a corner.";
}

/** Without the camera's heading, which the file has already and may not have twice. */
export function tomlOf(shapes, { name, image }) {
  const array = (items) => `[${items.join(", ")}]`;
  const pointsOf = (shape) => array(pixelsOf(shape, image).map(array));
  const ofKind = (kind) => shapes.filter((shape) => shape.kind === kind);
  const named = [...ofKind("zones"), ...ofKind("lines")].map((shape) => `${shape.kind}.${tomlKey(shape.name)} = ${pointsOf(shape)}`);
  const excluded = ofKind("excluded").map(pointsOf);
  const rows = [`# Under [cameras.${tomlKey(name)}]`, ...named, ...(excluded.length ? [`excluded = ${array(excluded)}`] : [])];
  return `${rows.join("\n")}\n`;
}

function pixelsOf({ points }, { width, height }) {
  return points.map(([x, y]) => [x * width, y * height].map((pixels) => Number(pixels.toFixed(3))));
}

/** JSON's escapes are TOML's too. TOML also forbids a bare DEL, and copying loses a no-break space. */
function tomlKey(name) {
  if (/^[\w-]+$/.test(name)) return name;
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(name.toWellFormed()).replace(/[\x7f-\xa0]/g, escape);
}
