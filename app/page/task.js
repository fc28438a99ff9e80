import { clearMessage, showMessage } from "./messages.js";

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
