/** An operation of RFC 6902. */
export type PatchOperation =
  | { op: 'add' | 'replace'; path: string; value: unknown }
  | { op: 'remove'; path: string }
  | { op: 'move'; from: string; path: string };

/** Each move takes a search of its list, so a list with more is replaced. */
const MAX_MOVES = 100;
const MAX_DEPTH = 100;
/** Libraries that apply patches refuse a path through one of these. */
const UNSAFE_KEYS = ['__proto__', 'constructor'];

/**
 * The operations that turn one JSON value into another. An item that enters, leaves or moves in a list costs one, however
 * long the list is. jsondiffpatch finds that too, but in time and memory that grow with the square of the length.
 */
export function diffJson(before: unknown, after: unknown, path = '', depth = 0): PatchOperation[] {
  if (before === after) return [];
  const replaced: PatchOperation[] = [{ op: 'replace', path, value: after }];
  if (depth > MAX_DEPTH) return replaced;
  if (Array.isArray(before) && Array.isArray(after)) return diffLists(before, after, path, depth) ?? replaced;
  if (!isRecord(before) || !isRecord(after)) return replaced;
  if (UNSAFE_KEYS.some((key) => Object.hasOwn(before, key) || Object.hasOwn(after, key)))
    return JSON.stringify(before) === JSON.stringify(after) ? [] : replaced;

  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key): PatchOperation[] => {
    const [was, is] = [before, after].map((each) => (Object.hasOwn(each, key) ? each[key] : undefined));
    if (was === is) return [];
    const at = `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    if (was === undefined) return [{ op: 'add', path: at, value: is }];
    return is === undefined ? [{ op: 'remove', path: at }] : diffJson(was, is, at, depth + 1);
  });
}

/** Removes, then moves, then adds, and last changes the items that stay. Undefined if too many have moved. */
function diffLists(before: unknown[], after: unknown[], path: string, depth: number): PatchOperation[] | undefined {
  const [was = [], is = []] = [before, after].map((list) => list.map((item) => JSON.stringify(item ?? null)));
  /** For each item of `after`, the index in `before` of the item that it was. */
  const origins: (number | undefined)[] = after.map(() => undefined);
  const unused = new Set(before.keys());
  const pair = (from: number, to: number) => {
    origins[to] = from;
    unused.delete(from);
  };
  const pairBy = (oldKey: (from: number) => unknown, newKey: (to: number) => unknown) => {
    const byKey = new Map<unknown, number[]>();
    for (const from of [...unused].reverse()) {
      const key = oldKey(from);
      if (key !== undefined && !byKey.get(key)?.push(from)) byKey.set(key, [from]);
    }
    for (const to of after.keys()) {
      const from = origins[to] === undefined ? byKey.get(newKey(to))?.pop() : undefined;
      if (from !== undefined) pair(from, to);
    }
  };

  // The ends come first, so that among equal items those that have stayed where they were are paired.
  let start = 0;
  for (; start < is.length && was[start] === is[start]; start++) pair(start, start);
  for (let [from, to] = [was.length - 1, is.length - 1]; Math.min(from, to) >= start && was[from] === is[to]; )
    pair(from--, to--);
  pairBy(
    (from) => was[from],
    (to) => is[to],
  );
  pairBy(
    (from) => idOf(before[from]),
    (to) => idOf(after[to]),
  );

  // An item without an id that has changed is taken to be the one that stood in its place.
  const staying = longestIncreasing(origins.filter((from) => from !== undefined));
  let next = 0;
  for (const to of after.keys()) {
    if (origins[to] === undefined && unused.has(next)) {
      pair(next, to);
      staying.add(next);
    }
    const from = origins[to];
    if (from !== undefined && staying.has(from)) next = from + 1;
  }

  const order = origins.filter((from) => from !== undefined);
  if (order.length - staying.size > MAX_MOVES) return undefined;
  return [
    ...[...unused].reverse().map((from): PatchOperation => ({ op: 'remove', path: `${path}/${from}` })),
    ...movesInto(order, staying, path),
    ...after.flatMap((value, to): PatchOperation[] =>
      origins[to] === undefined ? [{ op: 'add', path: `${path}/${to}`, value }] : [],
    ),
    ...origins.flatMap((from, to) =>
      from === undefined || was[from] === is[to] ? [] : diffItems(before[from], after[to], `${path}/${to}`, depth),
    ),
  ];
}

/** Two items may have been paired that have little in common. */
function diffItems(before: unknown, after: unknown, path: string, depth: number): PatchOperation[] {
  const patch = diffJson(before, after, path, depth + 1);
  const replaced: PatchOperation[] = [{ op: 'replace', path, value: after }];
  return patch.length > 1 && JSON.stringify(patch).length > JSON.stringify(replaced).length ? replaced : patch;
}

/** The moves that bring ascending numbers into `order`. Each that does not stay is put behind the one before it. */
function movesInto(order: number[], staying: Set<number>, path: string): PatchOperation[] {
  const list = order.toSorted((a, b) => a - b);
  return order.flatMap((item, place): PatchOperation[] => {
    if (staying.has(item)) return [];
    const from = list.indexOf(item);
    list.splice(from, 1);
    const to = list.indexOf(order[place - 1] ?? -1) + 1;
    list.splice(to, 0, item);
    return [{ op: 'move', from: `${path}/${from}`, path: `${path}/${to}` }];
  });
}

/** A longest increasing subsequence of distinct numbers, by patience sorting. */
function longestIncreasing(numbers: number[]): Set<number> {
  const [tails, previous]: [number[], Map<number, number | undefined>] = [[], new Map()];
  for (const number of numbers) {
    let [low, high] = [0, tails.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((tails[middle] ?? number) < number) low = middle + 1;
      else high = middle;
    }
    tails[low] = number;
    previous.set(number, tails[low - 1]);
  }
  const found = new Set<number>();
  for (let number = tails.at(-1); number !== undefined; number = previous.get(number)) found.add(number);
  return found;
}

/** Of a GraphQL node, or of its edge. */
function idOf(item: unknown): unknown {
  if (!isRecord(item)) return undefined;
  return item.id ?? item.cursor ?? (isRecord(item.node) ? item.node.id : undefined);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
