// Requests that outlast a restart, a proxy's error page, a hang and a missing key.

import { askForKey, keyHeader } from "./key.js";
import { clearMessage, showMessage } from "./messages.js";

const FIRST_PATIENCE_MS = 15_000;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 4000;
const HEALTH_INTERVAL_MS = 1000;
const PASSING_STATUSES = [408, 429, 502, 503, 504];

export function urlOf(route, query = {}) {
  const url = new URL(route, location.href);
  url.search = String(new URLSearchParams(query)).replaceAll("%2C", ",");
  return url.href;
}

/** Ends early if `signal` aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      signal.removeEventListener("abort", wake);
      resolve();
    };
    if (signal.aborted) return resolve();
    signal.addEventListener("abort", wake);
    setTimeout(wake, milliseconds);
  });
}

/**
 * A route's JSON, or its picture as a Blob. A `body` makes it a POST.
 * Trouble that may pass is shown and tried again until `signal` aborts. A refusal is thrown.
 */
export async function request(route, { query, body, signal }) {
  const owner = Symbol(route);
  let [patience, pause] = [FIRST_PATIENCE_MS, FIRST_PAUSE_MS];
  try {
    for (;;) {
      signal.throwIfAborted();
      const key = keyHeader();
      const reply = await attempt(urlOf(route, query), { body, key, signal, patience });
      signal.throwIfAborted();
      if (reply.status === 200 && reply.content) return reply.content;
      if (reply.status === 401) {
        clearMessage(owner);
        await askForKey(key);
        continue;
      }
      if (isRefusal(reply)) throw new Error(describe(reply));
      const { promise, resolve: retry } = Promise.withResolvers();
      showMessage(owner, `${describe(reply)} Trying again…`, { retry });
      await Promise.race([promise, sleep(pause, signal)]);
      pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
      if (reply.silent) patience *= 2; // so that work which is merely long gets done
    }
  } finally {
    clearMessage(owner);
  }
}

/** Whether to expect the same again. A server error without our JSON is a proxy's. */
function isRefusal({ status, content }) {
  return status >= 400 && !PASSING_STATUSES.includes(status) && (status < 500 || Boolean(content?.error));
}

function describe({ status, content, silent }) {
  const cause = content?.error;
  if (typeof cause === "string" && cause) return `${cause[0].toUpperCase()}${cause.slice(1)}.`;
  if (silent) return "The service is not answering.";
  if (status === 413) return "The picture is too large for a proxy in front of the service.";
  if (status) return `Something answered in place of the service (HTTP ${status}).`;
  return "The service cannot be reached.";
}

/** One exchange, given up after `patience` without a sign of life. Never rejects. */
async function attempt(url, { body, key, signal, patience }) {
  const exchange = new XMLHttpRequest(); // fetch cannot tell a slow upload from a hung one
  const abort = () => exchange.abort();
  let timer;
  const keepWaiting = () => {
    clearTimeout(timer);
    timer = setTimeout(abort, patience);
  };
  let silent = false;
  exchange.onabort = () => (silent = true);
  exchange.onprogress = exchange.upload.onprogress = keepWaiting;
  exchange.open(body ? "POST" : "GET", url);
  exchange.responseType = "blob";
  if (key) exchange.setRequestHeader("X-API-Key", key);
  signal.addEventListener("abort", abort);
  const stopWatching = watchHealth(keepWaiting);
  keepWaiting();
  await new Promise((resolve) => {
    exchange.onloadend = resolve;
    exchange.send(body);
  });
  clearTimeout(timer);
  stopWatching();
  signal.removeEventListener("abort", abort);
  return { status: exchange.status, content: await contentOf(exchange.response), silent };
}

async function contentOf(blob) {
  return blob?.type.startsWith("image/") ? blob : new Response(blob).json().catch(() => null);
}

/** Shows why the service is not ready, if it says so, until the returned function is called. */
function watchHealth(onReason) {
  const watch = new AbortController();
  const check = async () => {
    const content = await fetch("health", { signal: watch.signal }).then((reply) => reply.json()).catch(() => null);
    if (watch.signal.aborted) return;
    if (content?.error) {
      showMessage(watch, describe({ content }), { calm: true });
      onReason();
    } else clearMessage(watch);
    timer = setTimeout(check, HEALTH_INTERVAL_MS);
  };
  let timer = setTimeout(check, HEALTH_INTERVAL_MS);
  return () => {
    watch.abort();
    clearTimeout(timer);
    clearMessage(watch);
  };
}
