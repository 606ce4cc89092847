import { NANOS_PER_UNIT, parseQuantity } from '../../kube/quantity.ts';

/** CPU in cores and memory in bytes, both in billionths so that sums are exact. Either may be unset. */
export interface Compute {
  cpu?: bigint;
  memory?: bigint;
}

/** From a map such as a container's `resources.requests`. */
export function computeOf(quantities: Record<string, unknown> | undefined): Compute {
  return { cpu: parseQuantity(quantities?.cpu), memory: parseQuantity(quantities?.memory) };
}

export function sum(all: Compute[]): Compute {
  return combine(all, (a, b) => a + b);
}

export function max(all: Compute[]): Compute {
  return combine(all, (a, b) => (a - b > 0n ? a : b));
}

export function millicores({ cpu }: Compute): number | undefined {
  return cpu === undefined ? undefined : Number(cpu) / 1e6;
}

/** Rounded up, as Kubernetes does. */
export function bytes({ memory }: Compute): number | undefined {
  return memory === undefined ? undefined : Number((memory + NANOS_PER_UNIT - 1n) / NANOS_PER_UNIT);
}

function combine(all: Compute[], pair: (a: bigint, b: bigint) => bigint): Compute {
  const of = (name: keyof Compute) => {
    const amounts = all.flatMap((each) => each[name] ?? []);
    return amounts.length > 0 ? amounts.reduce(pair) : undefined;
  };
  return { cpu: of('cpu'), memory: of('memory') };
}
