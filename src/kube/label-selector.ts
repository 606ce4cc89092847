import type { V1LabelSelector } from '@kubernetes/client-node';
import { invalid } from '../lib/errors.ts';
import { isDnsSubdomain } from '../lib/names.ts';

export type Labels = Readonly<Record<string, string>> | undefined;
export type LabelMatcher = (labels: Labels) => boolean;

type Operator = 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | '>' | '<';
interface Requirement {
  key: string;
  operator: Operator;
  values: string[];
}

const TOKEN = /!=|==|[=!(),<>]|[^=!(),<> \t\r\n]+/g;
const SYMBOL = /^[=!(),<>]/;
const WORD = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

/** Reads a selector as `kubectl -l` takes it. A fault is INVALID_INPUT for the argument at `path`. */
export function parseLabelSelector(text: string, path = 'labelSelector'): LabelMatcher {
  return matcherFor(new Parser(text, path).requirements());
}

/** The selector in a workload's `spec.selector`. */
export function workloadSelector({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector): LabelMatcher {
  return matcherFor([
    ...Object.entries(matchLabels).map(([key, value]): Requirement => ({ key, operator: 'In', values: [value] })),
    // The API server has checked the operator.
    ...matchExpressions.map(({ key, operator, values = [] }) => ({ key, operator: operator as Operator, values })),
  ]);
}

function matcherFor(requirements: Requirement[]): LabelMatcher {
  return (labels) =>
    requirements.every((each) => holds(each, labels && Object.hasOwn(labels, each.key) ? labels[each.key] : undefined));
}

function holds({ operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists';
  const [actual, bound] = [integer(value), integer(values[0])];
  return actual !== undefined && bound !== undefined && (operator === '>' ? actual > bound : actual < bound);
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
