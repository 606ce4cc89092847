import assert from 'node:assert/strict';
import autocannon from 'autocannon';
import type { Environment } from '../environment.ts';
import type { Figure } from '../figure.ts';
import { createPods } from '../pods.ts';

const QUERY = `query ($name: String!) {
  cluster(id: "lab") { resource(kind: "Pod", namespace: "default", name: $name) { name kind } }
}`;

/** One pod by name, over 32 connections. */
export async function* smallQueries(environment: Environment): AsyncGenerator<Figure> {
  await createPods(environment.kube, [{ namespace: 'default', name: 'web' }]);
  const { server, key } = await environment.gateway();
  const { headers } = await key(['default']);
  const ours = await perSecond(server.url, headers);
  if (environment.profiling)
    await server.cpuDuring(() => perSecond(server.url, headers), environment.profile('small-queries'));
  yield { what: 'Fairlead', value: ours, unit: 'a second', atLeast: 2000 };
  const bare = await perSecond((await environment.baseline('bare-yoga')).url, headers);
  yield { what: 'bare Yoga', value: bare, unit: 'a second' };
  yield { what: 'Fairlead against bare Yoga', value: (100 * ours) / bare, unit: '%', atLeast: 70 };
}

async function perSecond(url: string, headers: Record<string, string>): Promise<number> {
  const load = (duration: number) =>
    autocannon({
      url,
      duration,
      connections: 32,
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/json' },
      body: JSON.stringify({ query: QUERY, variables: { name: 'web' } }),
      expectBody: '{"data":{"cluster":{"resource":{"name":"web","kind":"Pod"}}}}',
    });
  await load(3);
  const { requests, duration, errors, mismatches } = await load(8);
  assert.deepEqual({ errors, mismatches }, { errors: 0, mismatches: 0 });
  return requests.total / duration;
}
