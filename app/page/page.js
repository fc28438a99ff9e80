// Shows the view that the address names, and tells each view whether it is on show.

import { startCamerasView } from "./cameras-view.js";
import { $ } from "./dom.js";
import { startPhotoView } from "./photo-view.js";

const views = { photo: startPhotoView(), cameras: startCamerasView() };

function navigate() {
  const chosen = location.hash === "#cameras" ? "cameras" : "photo";
  for (const [name, setShown] of Object.entries(views)) {
    $(`${name}-view`).hidden = name !== chosen;
    $(`${name}-link`).ariaCurrent = name === chosen ? "page" : null;
    setShown(name === chosen);
  }
}

addEventListener("hashchange", navigate);
navigate();
