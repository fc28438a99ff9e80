import { element } from "./dom.js";

const CAUSES = {
  NotAllowedError: "The browser was not allowed to use the webcam.",
  NotFoundError: "There is no webcam.",
  NotReadableError: "The webcam cannot be read: another program may be using it.",
};

/** One use of the webcam. It can be closed at any time, even before the browser has granted it. */
export class Webcam {
  name = "webcam.jpg";
  camera = `webcam-${Math.random().toString(36).slice(2, 10)}`; // its name in the service
  ready = false;
  #closed = false;
  #video = element("video", { muted: true, playsInline: true });
  #still = element("canvas");

  /** `onLost` is told why, if the webcam fails to start or goes away. */
  async open(onLost) {
    const lose = (cause) => this.#closed || onLost(cause);
    if (!navigator.mediaDevices) return lose("Browsers offer the webcam only on localhost or HTTPS.");
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
      this.#video.srcObject = stream;
      if (this.#closed) return this.close();
      stream.getVideoTracks()[0].onended = () => lose("The webcam was disconnected.");
      await this.#video.play();
      this.ready = true;
    } catch (error) {
      lose(CAUSES[error.name] ?? `The webcam did not start: ${error.message}`);
    }
  }

  close() {
    this.#closed = true;
    this.#video.srcObject?.getTracks().forEach((track) => track.stop());
  }

  /** The next frame, as a JPEG file. It waits while the tab is hidden. */
  async frame() {
    await new Promise(requestAnimationFrame);
    [this.#still.width, this.#still.height] = [this.#video.videoWidth, this.#video.videoHeight];
    this.#still.getContext("2d").drawImage(this.#video, 0, 0);
    const jpeg = await new Promise((resolve) => this.#still.toBlob(resolve, "image/jpeg", 0.85));
    return new File([jpeg], this.name, { type: "image/jpeg" });
  }
}
