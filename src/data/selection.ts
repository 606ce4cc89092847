import { LRUCache } from 'lru-cache';
import { allOf, type Selector } from '../kube/cache/indexes.ts';
import { fieldSelector, parseFieldSelector } from '../kube/field-selector.ts';
import { fullName, type Kind } from '../kube/kinds.ts';
import { checkSelectorSize, labelSelector } from '../kube/label-selector.ts';
import { compareText } from '../lib/listing.ts';

/** One namespace, or undefined for all namespaces and for cluster-wide objects. */
export type NamespaceScope = string | undefined;

export interface Selectors {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** Where a caller may look for one kind. */
export interface ReadScope {
  /** In key order. */
  namespaces: NamespaceScope[];
  /** Set if only some of the objects there may be seen: the names and patterns of their namespaces, or of Namespaces. */
  only?: readonly string[];
}

/** Which objects of one kind a caller has asked for and may see. */
export interface Selection extends ReadScope {
  kind: Kind;
  /** Absent when every object in those namespaces is selected. */
  selector?: Selector;
}

export function inKeyOrder(namespaces: readonly string[]): string[] {
  return namespaces.toSorted((a, b) => compareText(`${a}/`, `${b}/`));
}

interface Parsed {
  selector?: Selector;
  /** Those that the field selector names. */
  fields: string[];
}

/** A selector inside a list is asked for once for each item. The size is in characters. */
const PARSED = new LRUCache<string, Parsed>({ max: 100, maxSize: 500_000, sizeCalculation: (_, key) => key.length });

export function parseSelectors(kind: Kind, { labelSelector: labels, fieldSelector: fields }: Selectors): Parsed {
  if (!labels && !fields) return { fields: [] };
  checkSelectorSize(labels, 'labelSelector');
  checkSelectorSize(fields, 'fieldSelector');
  const key = JSON.stringify([fullName(kind), labels, fields]);
  let parsed = PARSED.get(key);
  if (!parsed) {
    const byLabels = labels ? [labelSelector(labels)] : [];
    const terms = parseFieldSelector(fields ?? '');
    const selector = allOf([...byLabels, ...(terms.length > 0 ? [fieldSelector(kind, terms)] : [])]);
    parsed = { selector, fields: [...new Set(terms.map(({ field }) => field))] };
    PARSED.set(key, parsed);
  }
  return parsed;
}
