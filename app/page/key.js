// The prompt for the API key, which is kept only in memory.

import { $ } from "./dom.js";

let key = "";
let entry = null; // a promise, while the prompt is open

export const hasKey = () => key !== "";

/** The key's UTF-8 bytes, since a header holds nothing else. */
export const keyHeader = () => String.fromCharCode(...new TextEncoder().encode(key));

/** Resolves once there is something to try in place of the header that the service refused. */
export async function askForKey(refused) {
  if (refused !== keyHeader()) return;
  entry ??= new Promise((resolve) => {
    $("key-reason").textContent = hasKey() ? "That is the wrong key." : "This service needs a key.";
    $("key").ariaInvalid = String(hasKey());
    $("key-form").hidden = false;
    $("key").focus();
    $("key").select();
    $("key-form").onsubmit = (event) => {
      event.preventDefault();
      [key, entry] = [$("key").value, null];
      $("key-form").hidden = true;
      resolve();
    };
  });
  await entry;
}
