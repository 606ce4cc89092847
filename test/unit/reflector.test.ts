import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Reflector } from '../../src/kube/cache/reflector.ts';
import { ApiError } from '../../src/kube/client/api-error.ts';
import { Failure } from '../../src/lib/errors.ts';
import { ModelServer } from '../harness/model-server.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A live reflector of `a` and `b`, and all that it reports from then on. */
async function startReflector() {
  const server = new ModelServer();
  server.put('a');
  server.put('b');
  const reflector = new Reflector(server);
  await vi.advanceTimersByTimeAsync(2000);
  const seen: string[] = [];
  reflector.observers.add({
    changed: ({ metadata }, before, gone) => seen.push(`${gone ? '-' : before ? '~' : '+'}${metadata.name}`),
    stateChanged: () => seen.push(reflector.state),
  });
  return { server, reflector, seen };
}

test.each(['end', 'cut'] as const)('stays live, and does not list, when a watch meets its %s', async (how) => {
  const { server, seen } = await startReflector();
  server.break(how);
  server.put('a');
  await vi.advanceTimersByTimeAsync(2000);
  expect([seen, server.lists.length]).toEqual([['~a'], 1]);
});

test('reports only the difference after a 410, and a recreated object as gone and new', async () => {
  const { server, seen } = await startReflector();
  server.break('cut');
  server.delete('a');
  server.put('a');
  server.compact();
  await vi.advanceTimersByTimeAsync(2000);
  expect([seen, server.lists.length]).toEqual([['-a', '+a'], 2]);
});

test('is stale after silence, and live only after the delete that it missed', async () => {
  const { server, seen } = await startReflector();
  server.break('silence');
  server.delete('b');
  await vi.advanceTimersByTimeAsync(2000);
  expect(seen).toEqual(['stale', '-b', 'live']);
});

test.each([
  ['an event reaches the present version', () => undefined, 500],
  ['the present version is of another collection', (server: ModelServer) => server.writeElsewhere(), 2000],
])('resumes after an outage without a list, when %s', async (_, then, ms) => {
  const { server, seen } = await startReflector();
  server.break('silence');
  server.put('a');
  then(server);
  await vi.advanceTimersByTimeAsync(ms);
  expect([seen, server.lists.length]).toEqual([['stale', '~a', 'live'], 1]);
});

test('backs off to a try every 4 to 8 seconds', async () => {
  const { server } = await startReflector();
  server.refusal = new Failure('UNAVAILABLE', 'down');
  server.break('cut');
  await vi.advanceTimersByTimeAsync(120_000);
  const pauses = server.probes.slice(1).map((at, index) => at - (server.probes[index] ?? 0));
  expect(pauses[0]).toBeLessThan(600);
  expect(Math.min(...pauses.slice(4))).toBeGreaterThanOrEqual(4000);
  expect(Math.max(...pauses)).toBeLessThan(8100);
});

test('waits as long as a 429 asks', async () => {
  const { server } = await startReflector();
  server.refusal = new ApiError({ code: 429, details: { retryAfterSeconds: 30 } });
  server.break('cut');
  await vi.advanceTimersByTimeAsync(29_000);
  expect(server.probes).toHaveLength(0);
  await vi.advanceTimersByTimeAsync(2000);
  expect(server.probes).toHaveLength(1);
});

test('outlasts a passing refusal, and ends on one that stays', async () => {
  const { server, reflector, seen } = await startReflector();
  const refuse = () => {
    server.refusal = new ApiError({ code: 403, message: 'forbidden' });
    server.break('cut');
  };
  refuse();
  await vi.advanceTimersByTimeAsync(100);
  server.refusal = undefined;
  await vi.advanceTimersByTimeAsync(5000);
  refuse();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([seen, reflector.failure?.code]).toEqual([['stale', 'live', 'stale', 'ended'], 'FORBIDDEN']);
});
