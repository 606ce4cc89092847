import { z } from 'zod';
import { cursorAt, keyIn, notACursor } from '../../lib/cursors.ts';
import { readJson } from '../../lib/json.ts';

export const ORDER_FIELDS = [
  'NAME',
  'NAMESPACE',
  'CLUSTER',
  'KIND',
  'CREATED_AT',
  'HEALTH',
  'STATUS',
  'RESTARTS',
  'CPU',
  'MEMORY',
] as const;
export type OrderField = (typeof ORDER_FIELDS)[number];

/** Null where an object has no such value. */
export type SortValue = string | number | null;
/** A row's value for each field of its order, and then those that break ties. */
export type SortKey = SortValue[];

export interface OrderTerm {
  field: OrderField;
  direction?: 'ASC' | 'DESC' | null;
}

/** The cluster's name, the kind, the namespace and the name, and then what tells namesakes of those apart. */
const TIE_BREAKERS = 5;

/** The order of a search's rows. A missing value comes last in either direction, and ties are always ascending. */
export class Order {
  readonly fields: OrderField[];
  /** Equal for equal orders. */
  readonly name: string;
  readonly #isDescending: boolean[];

  constructor(terms: OrderTerm[] = []) {
    // A field that has been sorted by decides nothing the second time.
    this.fields = [...new Set(terms.map(({ field }) => field))];
    this.#isDescending = this.fields.map((name) => terms.find(({ field }) => field === name)?.direction === 'DESC');
    this.name = `search ${this.fields} ${this.#isDescending}`;
  }

  readonly compare = (a: SortKey, b: SortKey): number => {
    for (let index = 0; index < a.length; index++) {
      const x = a[index] ?? null;
      const y = b[index] ?? null;
      if (x === y) continue;
      if (x === null || y === null) return x === null ? 1 : -1;
      return x < y === (index < this.fields.length && this.#isDescending[index]) ? 1 : -1;
    }
    return 0;
  };

  cursorAt(key: SortKey): string {
    return cursorAt(Buffer.from(JSON.stringify(key)).toString('base64'), this.name);
  }

  /** `argument` is the one that the cursor came in. */
  keyIn(cursor: string, argument: string): SortKey {
    const shape = z.array(z.union([z.string(), z.number(), z.null()])).length(this.fields.length + TIE_BREAKERS);
    const key = readJson(shape, Buffer.from(keyIn(cursor, this.name, argument), 'base64'));
    if (!key) throw notACursor(argument);
    return key;
  }
}
