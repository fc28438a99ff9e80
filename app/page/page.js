import { startPhotoView } from "./photo-view.js";

startPhotoView();
