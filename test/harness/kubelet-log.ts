import type { V1Pod } from '@kubernetes/client-node';
import { vi } from 'vitest';
import type { Kube } from '../../lab/kube.ts';
import type { ScriptedContainer } from './scripted-containers.ts';
import { numbered } from './tail.ts';

const PATIENTLY = { timeout: 180_000, interval: 100 };
/** The lab's kubelet rotates a log at 1 MiB, which short lines would take minutes to fill. */
const PADDING = ` ${'.'.repeat(8000)}`;

const padded = (lines: string[]) => lines.map((line) => line + PADDING);
export const unpadded = (lines: string[]) => lines.map((line) => line.replace(PADDING, ''));

/** What the real kubelet serves, asked without the gateway. It serves nothing until it has seen the container start. */
export async function kubeletLog(
  kube: Kube,
  { pod }: ScriptedContainer,
  query: Record<string, number> = {},
): Promise<string> {
  const path = `/api/v1/namespaces/default/pods/${pod}`;
  await vi.waitUntil(async () => (await kube.get<V1Pod>(path)).status?.phase !== 'Pending', PATIENTLY);
  return kube.text(`${path}/log`, { query });
}

/**
 * Prints numbered lines from `line FROM` on until the log has been rotated, and returns the number of the last.
 * `afterPrint` can hold it back until a reader has had them.
 *
 * In the midst of a rotation lines still go to the old file, and the kubelet answers with nothing, an error's text or
 * the rest of a line. So it is over only when the log starts with a whole line, and another than before.
 */
export async function rotateLog(
  kube: Kube,
  container: ScriptedContainer,
  from: number,
  afterPrint: (last: number) => Promise<void> = async () => undefined,
): Promise<number> {
  const firstLine = async () => /^line \d+\s/.exec(await kubeletLog(kube, container, { limitBytes: 12 }))?.[0];
  const before = await vi.waitUntil(firstLine, PATIENTLY);
  let last = from - 1;
  await vi.waitUntil(async () => {
    // Once the file is full, short lines will do, and cannot fill the next one too.
    const lines = last - from < 140 ? padded(numbered(last + 1, last + 10)) : numbered(last + 1, last + 1);
    container.print(lines);
    last += lines.length;
    await afterPrint(last);
    return ((await firstLine()) ?? before) !== before;
  }, PATIENTLY);
  return last;
}
