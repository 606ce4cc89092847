import assert from 'node:assert/strict';
import { sleep } from '../../src/lib/wait.ts';
import type { Environment } from '../environment.ts';
import { type Figure, percentile } from '../figure.ts';

/** From starting the process to a 200 from `/readyz`, the private PostgreSQL included. */
export async function* start(environment: Environment): AsyncGenerator<Figure> {
  let gateway = await environment.gateway();
  const seconds: number[] = [];
  for (let run = 0; run < 5; run++) {
    await environment.stopServer();
    const startedAt = performance.now();
    gateway = await environment.gateway();
    assert.equal((await fetch(new URL('/readyz', gateway.server.url))).status, 200);
    seconds.push((performance.now() - startedAt) / 1000);
  }
  yield { what: 'ready, on an existing data folder', value: percentile(seconds, 50), unit: 's', atMost: 2 };
  await (await gateway.key()).data('{ cluster(id: "lab") { pods { totalCount } } }');
  await sleep(3000);
  yield { what: 'idle RSS', value: await gateway.server.rssMb(), unit: 'MB', atMost: 200 };
}
