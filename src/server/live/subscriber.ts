import type { ExecutionResult } from 'graphql';
import { Feed, type Overflow } from '../../lib/feed.ts';
import { diffJson } from '../../lib/json-patch.ts';
import { mapIterator } from '../../lib/map-iterator.ts';
import { jsonOf } from '../execution/executor.ts';

export interface LiveResult {
  result: ExecutionResult;
  /** Of its text. */
  digest: string;
  /** What is sent for it to those who want patches, by the digest of the result that they have. */
  patches?: Map<string, ExecutionResult>;
}

/** A patch is made at one go, so a larger result is always sent whole. */
const MAX_PATCHED_BYTES = 4 * 2 ** 20;

/** One client of a live query. While it is behind only the latest result is kept, and none is sent twice in a row. */
export class Subscriber {
  readonly results: AsyncIterableIterator<ExecutionResult>;
  readonly #feed: Feed<LiveResult>;
  #offered: string | undefined;
  #sent: LiveResult | undefined;

  constructor(
    readonly tenant: string,
    private readonly wantsPatches: boolean,
    onEnd: () => void,
  ) {
    this.#feed = new Feed({ limit: 0, overflow: () => this.#latestOnly(), onEnd });
    this.results = mapIterator(this.#feed, (latest) => this.#toSend(latest));
  }

  start(first: LiveResult): void {
    this.#offered = first.digest;
    this.#feed.push(first);
  }

  update(latest: LiveResult): void {
    if (this.#offered !== undefined && this.#offered !== latest.digest) this.start(latest);
  }

  end(failure?: Error): void {
    this.#feed.end(failure);
  }

  #latestOnly(): Overflow<LiveResult> {
    let kept: LiveResult[] = [];
    return {
      add(latest) {
        kept = [latest];
      },
      drain: () => kept.filter(({ digest }) => digest !== this.#sent?.digest),
    };
  }

  #toSend(latest: LiveResult): ExecutionResult {
    const before = this.#sent;
    this.#sent = latest;
    if (!before || !this.wantsPatches) return latest.result;
    latest.patches ??= new Map();
    const patched = latest.patches.get(before.digest) ?? patchOrWhole(before.result, latest.result);
    latest.patches.set(before.digest, patched);
    return patched;
  }
}

function patchOrWhole(before: ExecutionResult, after: ExecutionResult): ExecutionResult {
  if (Math.max(jsonOf(before).length, jsonOf(after).length) > MAX_PATCHED_BYTES) return after;
  const plain = ({ data, errors }: ExecutionResult) => ({ data, errors: errors?.map((error) => error.toJSON()) });
  const patched = { extensions: { patch: diffJson(plain(before), plain(after)) } };
  return jsonOf(patched).length < jsonOf(after).length ? patched : after;
}
