import { valueAt } from '../objects.ts';

// Kubernetes' dialect of JSONPath, which no library speaks: `['a.b']` is two fields, and an index past the end is an error.

/** Takes the values that the steps before it have found. It throws where Kubernetes gives up. */
type Step = (values: unknown[]) => unknown[];

const FIELD = /^(\.\.(?=\w)|\.)((?:\\.|[^\s.,[\]$@{}\\])*)/u;
const FILTER = /^\[\?\(((?:[^"')]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')*)\)\]/;
const LITERAL = /^(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([-+]?[\d.]+)|(true|false))/;
const SLICE = /^(-?\d*)(?::(-?\d*))?(?::(-?\d*))?$/;
/** The values that one search may visit. Unions and descents multiply, so a short path could take minutes. */
const MAX_VISITS = 50_000;

const COMPARISONS: Record<string, (a: string | number | boolean, b: typeof a) => boolean> = {
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '<': (a, b) => a < b,
  '>': (a, b) => a > b,
  '<=': (a, b) => a <= b,
  '>=': (a, b) => a >= b,
};

class NoAnswer extends Error {}

/** Those of the search that is under way. A search never waits, so there is only one. */
let visits = 0;

function visit<T>(values: T[]): T[] {
  visits += 1 + values.length;
  if (visits > MAX_VISITS) throw new NoAnswer();
  return values;
}

/** The function that finds a path's first value in an object. Undefined for a path that Kubernetes cannot parse. */
export function compileJsonPath(path: string): ((root: unknown) => unknown) | undefined {
  const step = unlessGivenUp(() => parse(path));
  if (!step) return undefined;
  return (root) => {
    visits = 0;
    return unlessGivenUp(() => step([root])[0]);
  };
}

function unlessGivenUp<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof NoAnswer) return undefined;
    throw error;
  }
}

function parse(path: string): Step {
  const steps: Step[] = [];
  for (let rest = path; rest !== ''; ) {
    const [length, ...next] = firstSteps(rest);
    steps.push(...next);
    rest = rest.slice(length);
  }
  return (start) => steps.reduce((values, step) => step(visit(values)), start);
}

/** The steps at the start of a text, and how many characters they take. */
function firstSteps(text: string): [number, ...Step[]] {
  if (/^[ @$]/.test(text)) return [1];
  if (/^\.\.(?!\w)/.test(text)) return [2, descend];
  const [field, dots, name = ''] = FIELD.exec(text) ?? [];
  if (field) return [field.length, ...(dots === '..' ? [descend] : []), fieldStep(name)];
  const [filter, test = ''] = FILTER.exec(text) ?? [];
  if (filter) return [filter.length, filterStep(test)];
  const [brackets, inside = ''] = /^\[([^\]]*)\]/.exec(text) ?? [];
  if (brackets) return [brackets.length, bracketStep(inside)];
  const [literal, double, single, number, word] = LITERAL.exec(text) ?? [];
  if (!literal) throw new NoAnswer();
  const value = (double ?? single)?.replace(/\\(.)/g, '$1') ?? (number ? Number(number) : word === 'true');
  return [literal.length, () => [value]];
}

function childrenOf(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? visit(Object.values(value)) : [];
}

function descend(values: unknown[]): unknown[] {
  return values.flatMap((value) => (childrenOf(value).length > 0 ? [value, ...descend(childrenOf(value))] : []));
}

function fieldStep(name: string): Step {
  if (name === '*') return (values) => values.flatMap(childrenOf);
  const key = name.replaceAll('\\', '');
  const find = (value: unknown) => (Array.isArray(value) ? undefined : valueAt(value, [key]));
  return (values) => values.map(find).filter((value) => value !== undefined);
}

function bracketStep(inside: string): Step {
  if (inside.includes(',')) {
    const members = inside.split(',').map((member) => bracketStep(member.trim()));
    return (values) => members.flatMap((member) => member(visit(values)));
  }
  const [, key] = /^'([^']*)'$/.exec(inside) ?? [];
  if (key !== undefined) return parse(`.${key}`);
  const [slice, from, to, by] = SLICE.exec(inside === '*' ? ':' : inside) ?? [];
  if (slice === undefined) throw new NoAnswer();
  return (values) => {
    const found: unknown[] = [];
    for (const list of values.filter((value) => value !== null).map(asList)) {
      const place = (index: number) => (index < 0 ? index + list.length : index);
      const start = place(Number(from));
      const end = to === undefined ? start + 1 : to === '' ? list.length : place(Number(to));
      // An empty slice also drops the lists that follow it.
      if (start === end) break;
      const stride = by ? Number(by) : 1;
      if (!(start >= 0 && start < end && end <= list.length && stride > 0)) throw new NoAnswer();
      for (let index = start; index < end; index += stride) found.push(list[index]);
    }
    return found;
  };
}

function filterStep(test: string): Step {
  const [, leftPath = test, operator, rightPath = ''] = /^([^!<>=]+)([!<>=]+)(.+)$/.exec(test) ?? [];
  const [left, right] = [parse(leftPath), parse(rightPath)];
  const passes = (item: unknown) => {
    if (!operator) return left([item]).length > 0;
    const [lefts, rights] = [left([item]), right([item])];
    return lefts.length > 0 && rights.length > 0 && compare(only(lefts), operator, only(rights));
  };
  return (values) => values.flatMap((value) => asList(value).filter(passes));
}

/** Go compares only values of one type, and a whole number is not of the type of a fraction. */
function compare(a: string | number | boolean, operator: string, b: typeof a): boolean {
  const isOneType = typeof a === typeof b && Number.isInteger(a) === Number.isInteger(b);
  const comparison = COMPARISONS[operator];
  if (!comparison || !isOneType || (typeof a === 'boolean' && /[<>]/.test(operator))) throw new NoAnswer();
  return comparison(a, b);
}

function only([value, ...others]: unknown[]): string | number | boolean {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  if (!isScalar || others.length > 0) throw new NoAnswer();
  return value;
}

function asList(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new NoAnswer();
  return visit(value);
}
