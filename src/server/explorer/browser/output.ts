import { logText } from './log-text.ts';
import type { Operation } from './operation.ts';
import type { Result } from './request.ts';

const MAX_CHARACTERS = 1_000_000;

/** The text that one run of an operation has produced. */
export class Output {
  text = '';
  /** How many characters have been dropped from the start, to bound a long stream. */
  dropped = 0;
  /** Whether results are added at the end. Otherwise each replaces the last. */
  readonly grows: boolean;
  #count = 0;

  constructor(private readonly kind: Operation['kind']) {
    this.grows = kind === 'logs' || kind === 'batches';
  }

  get language(): string {
    return this.kind === 'logs' ? 'plaintext' : 'json';
  }

  add(result: Result): void {
    const json = JSON.stringify(result, null, 2);
    if (!this.grows) this.text = json;
    else if (this.kind === 'logs') this.#append(logText(result) ?? `${json}\n`);
    else this.#append(`// Result ${++this.#count}, at ${new Date().toLocaleTimeString()}\n${json}\n`);
  }

  #append(text: string): void {
    this.text += text;
    if (this.text.length <= MAX_CHARACTERS) return;
    // Whole lines are dropped, and never the last one.
    const cut = this.text.lastIndexOf('\n', this.text.length - MAX_CHARACTERS / 2) + 1;
    this.text = this.text.slice(cut);
    this.dropped += cut;
  }
}
