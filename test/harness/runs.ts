import { vi } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import type { Problem } from '../../src/lib/problem.ts';
import { type Client, mutationOf, type StreamTransport } from './client.ts';

export interface RunView {
  id: string;
  status: string;
  error: string | null;
  problems: Problem[];
  log: { step: string; text: string }[];
}

export interface InfraRunView extends RunView {
  plan: { digest: string; add: number; change: number; destroy: number; text: string } | null;
  infra: { status: string; spec: object; outputs: Record<string, string> | null };
}

export interface ProgressView {
  reset: boolean;
  cursor: string;
  run: { status: string };
  lines: { text: string }[];
}

const RUN_FIELDS = 'id status error problems { code message hint } log(last: 10000) { step text }';
const INFRA_FIELDS = '... on InfraRun { plan { digest add change destroy text } infra { status spec outputs } }';

/** The run with `fields`, once it has ended or awaits approval. */
export async function settled<View extends RunView = InfraRunView>(client: Client, id: string, fields = INFRA_FIELDS) {
  const query = `query ($id: ID!) { run(id: $id, waitSeconds: 280) { ${RUN_FIELDS} ${fields} } }`;
  return (await client.data<{ run: View }>(query, { id })).run;
}

export async function readRun(client: Client, id: string): Promise<InfraRunView> {
  const query = `query ($id: ID!) { run(id: $id) { ${RUN_FIELDS} ${INFRA_FIELDS} } }`;
  return (await client.data<{ run: InfraRunView }>(query, { id })).run;
}

export function textOf({ log }: RunView): string {
  return log.map(({ text }) => text).join('\n');
}

export async function untilLogged(client: Client, id: string, text: string): Promise<void> {
  const isLogged = async () => textOf(await readRun(client, id)).includes(text);
  await vi.waitUntil(isLogged, { interval: 100, timeout: 280_000 });
}

export function follow(client: Client, run: string, after?: string, transport?: StreamTransport) {
  const query = `subscription ($run: ID!, $after: String) {
    runProgress(run: $run, after: $after) { reset cursor run { status } lines { text } } }`;
  return client.subscribe<ProgressView>(query, { run, after }, transport);
}

/** The operation for a mutation that gives a run. */
export function runMutation(name: string): string {
  return mutationOf(name, 'run { id status }');
}

/** Sends a mutation that gives a run, and returns the run's id. */
export async function startRun(client: Client, name: string, input: object): Promise<string> {
  return (await client.mutate<{ run: { id: string } }>(name, input, 'run { id }')).run.id;
}

/** Starts to provision TEST infra under a new name. */
export async function provisionTest(client: Client, test: { seconds?: number; message?: string } = {}, more = {}) {
  const name = uniqueName('infra');
  return {
    name,
    run: await startRun(client, 'infraProvision', { name, spec: { test: { seconds: 0, ...test } }, ...more }),
  };
}
