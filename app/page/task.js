import { clearMessage, showMessage } from "./messages.js";
import { sleep } from "./requests.js";

const REFUSAL_PAUSE_MS = 1000;

/** Starts `step` at most every `interval` until `signal` aborts. A refusal shows until a step succeeds. */
export async function repeat(signal, interval, step) {
  const owner = Symbol("repeat");
  while (!signal.aborted) {
    const due = performance.now() + interval;
    try {
      await step();
      clearMessage(owner);
    } catch (error) {
      if (!signal.aborted) showMessage(owner, error.message);
      await sleep(REFUSAL_PAUSE_MS, signal);
    }
    await sleep(due - performance.now(), signal);
  }
  clearMessage(owner);
}

/** Work that follows its inputs: when they change, the old run is aborted and its outcome dropped. */
export class Task {
  result = null;
  failed = false;
  #inputs = [];
  #run = null;

  /** `work(signal, ...inputs)` gives the result. `onChange` hears of each outcome. */
  constructor(work, onChange) {
    Object.assign(this, { work, onChange });
  }

  /** Without inputs, nothing runs. */
  follow(inputs) {
    if (inputs.length === this.#inputs.length && inputs.every((input, k) => input === this.#inputs[k])) return;
    this.#inputs = inputs;
    this.#restart();
  }

  async #restart() {
    this.#run?.abort();
    const { signal } = (this.#run = new AbortController());
    [this.result, this.failed] = [null, false];
    clearMessage(this);
    if (!this.#inputs.length) return;
    const [outcome] = await Promise.allSettled([this.work(signal, ...this.#inputs)]);
    if (signal.aborted) return;
    [this.result, this.failed] = [outcome.value, outcome.status === "rejected"];
    if (this.failed) showMessage(this, outcome.reason.message, { retry: () => this.#retry() });
    this.onChange();
  }

  #retry() {
    this.#restart();
    this.onChange();
  }
}
