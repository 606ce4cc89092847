import type { ExecutionResult } from 'graphql';

/** About 8,000 tokens. */
export const MAX_RESULT_BYTES = 32_000;
/** What is left of that for the JSON, beside the note on what has been cut. */
const ROOM = MAX_RESULT_BYTES - 1500;
/** The most items that each list keeps, in the order in which they are tried. */
const LIST_LENGTHS = [1000, 500, 200, 100, 50, 20, 10, 5, 2, 1];
const [CHARACTERS_PER_ITEM, MIN_CHARACTERS] = [25, 200];
const [MAX_NAMED, MAX_PATH] = [5, 100];
const NARROW =
  'To narrow it, select fewer fields, give a list a smaller `first` and page with `after`, filter by `namespace`, ' +
  '`labelSelector` or `search`, and give `json` a `path` and logs a `tailLines` or `last`. Do not page on from this ' +
  "result's `endCursor`, which lies past the items that were cut.";

/** A result as JSON. One that is too large has its lists and texts cut, and is followed by a note that says where. */
export function boundedResult({ errors, data }: ExecutionResult): string[] {
  const result = { errors: errors?.map((error) => error.toJSON()), data };
  for (const items of [Number.POSITIVE_INFINITY, ...LIST_LENGTHS]) {
    const shortener = new Shortener(items);
    const json = shortener.jsonOf(result);
    if (json === undefined) continue;
    const cuts = [...shortener.cuts].slice(0, MAX_NAMED).map(([path, what]) => `${path} (${what})`);
    if (cuts.length === 0) return [json];
    return [
      json,
      `The operation ran, but its result was cut to fit ${MAX_RESULT_BYTES} bytes at ${cuts.join(', ')}. ${NARROW}`,
    ];
  }
  const outcome = errors ? `with ${errors.length} errors` : 'without an error';
  return [`The operation ran ${outcome}, but its result does not fit ${MAX_RESULT_BYTES} bytes. ${NARROW}`];
}

/** One attempt to make a value fit. It gives up as soon as it is past the room, so a large result costs no more. */
class Shortener {
  /** What was cut, by the path without its indexes. */
  readonly cuts = new Map<string, string>();
  #room = ROOM;

  constructor(private readonly maxItems: number) {}

  /** Undefined if it does not fit. */
  jsonOf(value: object): string | undefined {
    const short = this.#shorten(value, '');
    const json = this.#room < 0 ? undefined : JSON.stringify(short);
    return json !== undefined && Buffer.byteLength(json) <= ROOM ? json : undefined;
  }

  #shorten(value: unknown, path: string): unknown {
    if (--this.#room < 0) return null;
    if (typeof value === 'string') {
      const kept = this.#kept(
        path,
        value.length,
        Math.max(this.maxItems * CHARACTERS_PER_ITEM, MIN_CHARACTERS),
        'characters',
      );
      this.#room -= kept;
      return kept < value.length ? `${value.slice(0, kept)}…` : value;
    }
    if (Array.isArray(value))
      return value
        .slice(0, this.#kept(path, value.length, this.maxItems, 'items'))
        .map((item) => this.#shorten(item, path));
    if (typeof value !== 'object' || value === null || value instanceof Date) return value;
    const shorten = ([key, member]: [string, unknown]) => [key, this.#shorten(member, path ? `${path}.${key}` : key)];
    return Object.fromEntries(Object.entries(value).map(shorten));
  }

  #kept(path: string, length: number, max: number, unit: string): number {
    if (length > max) this.cuts.set(path.slice(0, MAX_PATH), `the first ${max} of ${length} ${unit}`);
    return Math.min(length, max);
  }
}
