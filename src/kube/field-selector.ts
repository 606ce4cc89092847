import { LRUCache } from 'lru-cache';
import { invalid } from '../lib/errors.ts';
import type { Index, Selector } from './cache/indexes.ts';
import type { Kind } from './kinds.ts';
import { type KubeObject, valueAt } from './objects.ts';

export interface FieldTerm {
  field: string;
  equal: boolean;
  value: string;
}

type Reader = (object: KubeObject) => unknown;

const at = (field: string): Reader => {
  const path = field.split('.');
  return (object) => valueAt(object, path);
};
const or =
  (read: Reader, fallback: Reader): Reader =>
  (object) =>
    read(object) || fallback(object);

/** The fields that the API server does not simply read from the path of the same name, by `plural.group field`. */
const SPECIAL: Record<string, Reader> = {
  'pods. spec.host': at('spec.nodeName'),
  'pods. spec.hostNetwork': or(at('spec.hostNetwork'), () => false),
  'nodes. spec.unschedulable': or(at('spec.unschedulable'), () => false),
  'events. source': or(at('source.component'), at('reportingComponent')),
  'jobs.batch status.successful': or(at('status.succeeded'), () => 0),
};

/** Reads a selector as `kubectl --field-selector` takes it. Whether a kind has the fields is the server's to say. */
export function parseFieldSelector(text: string): FieldTerm[] {
  return (text.match(/(?:\\.|\\$|[^,\\])+/gs) ?? []).map(parseTerm).filter(({ field, value }) => field || value);
}

/** An index is known by its function, so each field has one. */
const INDEXES = new LRUCache<string, Index>({ max: 1000 });

function indexOf(kind: Kind, field: string): Index {
  const name = `${kind.plural}.${kind.group} ${field}`;
  const read = SPECIAL[name] ?? at(field);
  const index = INDEXES.get(name) ?? ((object: KubeObject) => [asText(read(object))]);
  INDEXES.set(name, index);
  return index;
}

/** Each field is read once, so a match costs the same however long the selector is. */
export function fieldSelector(kind: Kind, terms: FieldTerm[]): Selector {
  const fields = new Map<string, { index: Index; required: Set<string>; forbidden: Set<string> }>();
  for (const { field, equal, value } of terms) {
    const test = fields.get(field) ?? { index: indexOf(kind, field), required: new Set(), forbidden: new Set() };
    fields.set(field, test);
    test[equal ? 'required' : 'forbidden'].add(value);
  }
  const tests = [...fields.values()];
  return {
    matches: (object) =>
      tests.every(({ index, required, forbidden }) => {
        const [value = ''] = index(object);
        return !forbidden.has(value) && required.size === Number(required.has(value));
      }),
    terms: tests.flatMap(({ index, required }) => (required.size > 0 ? { index, values: [...required] } : [])),
  };
}

function asText(value: unknown): string {
  return value === undefined || typeof value === 'object' ? '' : String(value);
}

function parseTerm(term: string): FieldTerm {
  const [, field, operator, escaped] = /^(.*?)(!=|==|=)(.*)$/s.exec(term) ?? [];
  // The server cannot be asked about such fields: it skips a lone `=`, and reads `a!=` as a term about `a`.
  if (field === undefined || escaped === undefined || (field === '' && escaped !== '') || field.endsWith('!')) {
    throw invalid('fieldSelector', `expected field=value or field!=value, but found "${term}"`);
  }
  if (/[\\=,]/.test(escaped.replace(/\\[\\=,]/g, ''))) {
    throw invalid('fieldSelector', `in "${term}", the value's "=", "," and "\\" each need a backslash before them`);
  }
  return { field, equal: operator !== '!=', value: escaped.replace(/\\(.)/g, '$1') };
}
