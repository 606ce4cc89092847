/** One measurement. With a bound it has a target; without, it is there for comparison. */
export interface Figure {
  what: string;
  value: number;
  unit: string;
  atMost?: number;
  atLeast?: number;
}

/** Says that the machine is too slow for a scenario's load, and what the load is instead. */
export interface LoweredLoad {
  lowered: string;
}

export function describe({ what, value, unit, atMost, atLeast }: Figure): string {
  const shown = (number: number) => `${number.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`.trim();
  const target = atMost !== undefined ? `at most ${shown(atMost)}` : atLeast && `at least ${shown(atLeast)}`;
  const holds = value <= (atMost ?? value) && value >= (atLeast ?? value);
  return `  ${what.padEnd(62)}${shown(value).padEnd(20)}${target ? `${holds ? 'holds' : 'MISSES'}: ${target}` : ''}`.trimEnd();
}

export function percentile(values: ArrayLike<number>, percent: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.min(sorted.length - 1, Math.floor((sorted.length * percent) / 100))] ?? Number.NaN;
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** The median of `runs` runs, after as many to warm up. */
export async function medianMs(runs: number, work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < 2 * runs; run++) times.push(await millisecondsOf(work));
  return percentile(times.slice(runs), 50);
}
