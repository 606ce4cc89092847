import { z } from 'zod';
import { readJson } from '../lib/json.ts';

const stateSchema = z.object({
  serial: z.int(),
  outputs: z.record(z.string(), z.object({ value: z.unknown(), sensitive: z.boolean().optional() })).default({}),
  resources: z
    .array(
      z.object({
        mode: z.string(),
        type: z.string(),
        name: z.string(),
        instances: z.array(
          z.object({ index_key: z.union([z.string(), z.number()]).optional(), status: z.string().optional() }),
        ),
      }),
    )
    .default([]),
});

export type State = z.infer<typeof stateSchema>;

/** Undefined for a file that was read while OpenTofu was writing it. */
export function readState(text: string | undefined): State | undefined {
  return readJson(stateSchema, text ?? '');
}

export function outputsOf(state: State | undefined, { sensitive }: { sensitive: boolean }): Record<string, unknown> {
  const outputs = Object.entries(state?.outputs ?? {}).filter(([, output]) => sensitive || !output.sensitive);
  return Object.fromEntries(outputs.map(([name, { value }]) => [name, value]));
}

/** As the log names them. The modules call no others, so an address has no module in it. */
export function addressesIn(state: State | undefined, only?: 'tainted'): string[] {
  return (state?.resources ?? [])
    .filter(({ mode }) => mode === 'managed')
    .flatMap(({ type, name, instances }) =>
      instances
        .filter(({ status }) => !only || status === only)
        .map(({ index_key: key }) => `${type}.${name}${key === undefined ? '' : `[${JSON.stringify(key)}]`}`),
    );
}
