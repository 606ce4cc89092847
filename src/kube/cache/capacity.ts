import { Failure } from '../../lib/errors.ts';

export interface Usage {
  objects: number;
  /** Of heap, as `heapSize` estimates it. */
  bytes: number;
  watches: number;
}

/** A mirror, a list that is under way, or what a live query or a stream with relations keeps. */
export interface Consumer {
  /** The project of its cluster. */
  readonly project: string;
  /** Whether nobody is reading it or waiting for it. */
  readonly isIdle: boolean;
  /** Those who need all of it. Whoever needs only a part is given a smaller mirror when it ends, and is not charged. */
  tenants(): Set<string>;
  /** It must call `free`. */
  end(reason: Failure): void;
}

type Share = [consumer: Consumer, amount: number];

const NOTHING: Usage = { objects: 0, bytes: 0, watches: 0 };
const SETTINGS = {
  objects: 'FAIRLEAD_MAX_OBJECTS',
  bytes: 'FAIRLEAD_MAX_MIRROR_BYTES',
  watches: 'FAIRLEAD_MAX_WATCHES',
} as const;
/** Of a limit. A wide mirror that is replaced may become hundreds of watches, so it must free at least this much. */
const WORTH_REPLACING = 0.05;
const MEASURES = ['objects', 'bytes', 'watches'] as const;

/** What all mirrors together may hold. One that is alone may use all of it. Past a limit, whoever holds most gives way. */
export class Capacity {
  readonly used = { ...NOTHING };
  readonly #usage = new Map<Consumer, Usage>();
  #isEvicting = false;

  constructor(private readonly max: Usage) {}

  /** Notes what a consumer now holds, and then ends consumers, maybe this one, until all fits. */
  charge(consumer: Consumer, usage: Usage): void {
    this.#count(consumer, usage);
    this.#usage.set(consumer, usage);
    // A mirror that ends may start smaller ones, which are charged in turn.
    if (this.#isEvicting) return;
    this.#isEvicting = true;
    try {
      for (let measure = this.#exceeded(); measure; measure = this.#exceeded()) {
        const limit = `the gateway's mirrors are limited to ${this.max[measure]} ${measure} (${SETTINGS[measure]})`;
        const remedy = 'read fewer namespaces, kinds or fields at a time, or have the operator raise the limit';
        this.#victim(measure)?.end(new Failure('LIMIT_EXCEEDED', `${limit}, and this holds most: ${remedy}`));
      }
    } finally {
      this.#isEvicting = false;
    }
  }

  free(consumer: Consumer): void {
    this.#count(consumer, NOTHING);
    this.#usage.delete(consumer);
  }

  #count(consumer: Consumer, usage: Usage): void {
    const before = this.#usage.get(consumer) ?? NOTHING;
    for (const measure of MEASURES) this.used[measure] += usage[measure] - before[measure];
  }

  #exceeded(): keyof Usage | undefined {
    return MEASURES.find((measure) => this.used[measure] > this.max[measure]);
  }

  /** An idle one; else one that smaller ones can replace; else the largest of the top tenant in the top project. */
  #victim(measure: keyof Usage): Consumer | undefined {
    const all = [...this.#usage].map(([each, usage]): Share => [each, usage[measure]]).filter(([, it]) => it > 0);
    const idle = all.filter(([{ isIdle }]) => isIdle);
    // Among equals, the oldest.
    if (idle.length > 0) return largest(idle.reverse());
    const isWorthReplacing = ([each, amount]: Share) =>
      amount >= WORTH_REPLACING * this.max[measure] && each.tenants().size === 0;
    const replaceable = measure === 'watches' ? [] : all.filter(isWorthReplacing);
    if (replaceable.length > 0) return largest(replaceable);
    const ofProject = heaviestGroup(all, ({ project }) => [project]);
    return largest(heaviestGroup(ofProject, (each) => each.tenants())) ?? largest(ofProject);
  }
}

/** Among equals, the last. */
function largest<T>(shares: [T, number][]): T | undefined {
  return shares.length > 0 ? shares.reduce((top, each) => (each[1] >= top[1] ? each : top))[0] : undefined;
}

function heaviestGroup(shares: Share[], groupsOf: (consumer: Consumer) => Iterable<string>): Share[] {
  const groups = new Map<string, [members: Share[], total: number]>();
  for (const share of shares) {
    for (const name of groupsOf(share[0])) {
      const group = groups.get(name) ?? [[], 0];
      group[0].push(share);
      group[1] += share[1];
      groups.set(name, group);
    }
  }
  return largest([...groups.values()]) ?? [];
}
