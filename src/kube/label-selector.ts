import type { V1LabelSelector } from '@kubernetes/client-node';
import { Failure, invalid } from '../lib/errors.ts';
import { isDnsSubdomain } from '../lib/names.ts';
import { byLabel, type Selector } from './cache/indexes.ts';

export type Labels = Readonly<Record<string, string>> | undefined;
export type LabelMatcher = (labels: Labels) => boolean;

type Operator = 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | '>' | '<';
interface Requirement {
  key: string;
  operator: Operator;
  values: string[];
}

/** All that the requirements on one key ask of its value. */
interface Constraint {
  mustExist: boolean;
  mustBeAbsent: boolean;
  allowed?: Set<string>;
  forbidden: Set<string>;
  above?: bigint;
  below?: bigint;
}

const MAX_SELECTOR_BYTES = 64 * 1024;
/** Of a selector's terms, so many are compared for the rarest. */
const MAX_TERMS = 8;
const TOKEN = /!=|==|[=!(),<>]|[^=!(),<> \t\r\n]+/g;
const SYMBOL = /^[=!(),<>]/;
const WORD = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

export function checkSelectorSize(text: string | undefined, path: string): void {
  if (Buffer.byteLength(text ?? '') <= MAX_SELECTOR_BYTES) return;
  throw new Failure('LIMIT_EXCEEDED', `${path}: a selector has at most ${MAX_SELECTOR_BYTES} bytes`);
}

/** Like `parseLabelSelector`, with the terms by which an index finds the objects. */
export function labelSelector(text: string): Selector {
  const constraints = constraintsOf(new Parser(text, 'labelSelector').requirements());
  const matches = matcherFor(constraints);
  const terms = [...constraints].flatMap(([key, { allowed }]) =>
    allowed ? { index: byLabel, values: [...allowed].map((value) => `${key}=${value}`) } : [],
  );
  return { matches: ({ metadata }) => matches(metadata.labels), terms: terms.slice(0, MAX_TERMS) };
}

/** Reads a selector as `kubectl -l` takes it. A fault is INVALID_INPUT for the argument at `path`. */
export function parseLabelSelector(text: string, path = 'labelSelector'): LabelMatcher {
  return matcherFor(constraintsOf(new Parser(text, path).requirements()));
}

/** The selector in a workload's `spec.selector`. */
export function workloadSelector({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector): LabelMatcher {
  return matcherFor(
    constraintsOf([
      ...Object.entries(matchLabels).map(([key, value]): Requirement => ({ key, operator: 'In', values: [value] })),
      // The API server has checked the operator.
      ...matchExpressions.map(({ key, operator, values = [] }) => ({ key, operator: operator as Operator, values })),
    ]),
  );
}

function constraintsOf(requirements: Requirement[]): Map<string, Constraint> {
  const constraints = new Map<string, Constraint>();
  for (const { key, operator, values } of requirements) {
    const it = constraints.get(key) ?? { mustExist: false, mustBeAbsent: false, forbidden: new Set<string>() };
    constraints.set(key, it);
    const bound = integer(values[0]) ?? 0n;
    if (operator === 'DoesNotExist') it.mustBeAbsent = true;
    else if (operator === 'NotIn') for (const value of values) it.forbidden.add(value);
    else it.mustExist = true;
    if (operator === 'In') it.allowed = new Set(values.filter((value) => it.allowed?.has(value) ?? true));
    if (operator === '>' && bound > (it.above ?? -1n)) it.above = bound;
    if (operator === '<' && (it.below === undefined || bound < it.below)) it.below = bound;
  }
  return constraints;
}

/** It walks the labels and not the selector, so a match costs the same however long the selector is. */
function matcherFor(constraints: Map<string, Constraint>): LabelMatcher {
  const required = [...constraints.values()].filter(({ mustExist }) => mustExist).length;
  return (labels = {}) => {
    let found = 0;
    for (const key in labels) {
      const constraint = constraints.get(key);
      if (constraint && !holds(constraint, labels[key] ?? '')) return false;
      if (constraint?.mustExist) found++;
    }
    return found === required;
  };
}

function holds({ mustBeAbsent, allowed, forbidden, above, below }: Constraint, value: string): boolean {
  if (mustBeAbsent || forbidden.has(value) || allowed?.has(value) === false) return false;
  if (above === undefined && below === undefined) return true;
  const actual = integer(value);
  return actual !== undefined && actual > (above ?? -1n) && (below === undefined || actual < below);
}

function integer(text = ''): bigint | undefined {
  return /^\d+$/.test(text) && BigInt(text) < 2n ** 63n ? BigInt(text) : undefined;
}

class Parser {
  readonly #tokens: string[];
  #at = 0;

  constructor(
    text: string,
    private readonly path: string,
  ) {
    this.#tokens = text.match(TOKEN) ?? [];
  }

  requirements(): Requirement[] {
    if (this.#tokens.length === 0) return [];
    const requirements = [this.#requirement()];
    while (this.#accept(',')) requirements.push(this.#requirement());
    if (this.#at < this.#tokens.length) this.#fail('a comma');
    return requirements;
  }

  #requirement(): Requirement {
    if (this.#accept('!')) return { key: this.#key(), operator: 'DoesNotExist', values: [] };
    const key = this.#key();
    if (this.#accept('=') || this.#accept('==')) return { key, operator: 'In', values: [this.#value()] };
    if (this.#accept('!=')) return { key, operator: 'NotIn', values: [this.#value()] };
    if (this.#accept('in')) return { key, operator: 'In', values: this.#list() };
    if (this.#accept('notin')) return { key, operator: 'NotIn', values: this.#list() };
    for (const operator of ['>', '<'] as const) {
      if (!this.#accept(operator)) continue;
      if (integer(this.#tokens[this.#at]) === undefined) this.#fail('a whole number');
      return { key, operator, values: [this.#value()] };
    }
    return { key, operator: 'Exists', values: [] };
  }

  #key(): string {
    const key = this.#tokens[this.#at] ?? '';
    const slash = key.indexOf('/');
    const valid = WORD.test(key.slice(slash + 1)) && (slash === -1 || isDnsSubdomain(key.slice(0, slash)));
    if (!valid) this.#fail('a label key, such as app or example.com/tier');
    this.#at++;
    return key;
  }

  /** A value may be empty. */
  #value(): string {
    const value = this.#tokens[this.#at];
    if (value === undefined || SYMBOL.test(value)) return '';
    if (!WORD.test(value)) this.#fail('a label value: up to 63 letters, digits and inner "-", "_" or "."');
    this.#at++;
    return value;
  }

  #list(): string[] {
    if (!this.#accept('(')) this.#fail('"("');
    const values = [this.#value()];
    let commas = 0;
    while (this.#accept(',')) {
      values.push(this.#value());
      commas = values.at(-1) === '' ? commas + 1 : 0;
    }
    // The API server takes commas in pairs, and expects more of the list after a pair.
    if (commas > 0 && commas % 2 === 0) this.#fail('a label value');
    if (!this.#accept(')')) this.#fail('a comma or ")"');
    return values;
  }

  #accept(token: string): boolean {
    const found = this.#tokens[this.#at] === token;
    if (found) this.#at++;
    return found;
  }

  #fail(expected: string): never {
    const found = this.#tokens[this.#at];
    throw invalid(this.path, `expected ${expected}, but found ${found === undefined ? 'the end' : `"${found}"`}`);
  }
}
