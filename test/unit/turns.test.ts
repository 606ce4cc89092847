import fc from 'fast-check';
import { GraphQLError } from 'graphql';
import { expect, onTestFinished, test, vi } from 'vitest';
import { OPERATOR } from '../../src/features/access/caller.ts';
import { FairScheduler } from '../../src/lib/fair-scheduler.ts';
import { encodeResult } from '../../src/server/execution/encode.ts';
import { TenantQuotas } from '../../src/server/plugins/tenant-quotas.ts';

/** Stops the clock, and gives the way to move it on as work would. */
function useClock(): (ms: number) => void {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  return (ms) => {
    now += ms;
  };
}

test('queues get equal time, not equal turns, and the event loop runs between slices', async () => {
  const [work, scheduler] = [useClock(), new FairScheduler()];
  let order = '';
  const run = (queue: string, ms: number) =>
    scheduler.start(queue).then(() => {
      order += queue;
      work(ms);
    });
  setImmediate(() => {
    order += '|';
  });
  await Promise.all([
    ...Array.from({ length: 3 }, () => run('H', 5)),
    ...Array.from({ length: 12 }, () => run('l', 1)),
  ]);
  expect(order).toBe('H|lllllHlllllHll');
});

test('a tenant whose operations pile up is refused, with the keys that it made, and another is not', async () => {
  const limits = { maxBacklogMs: 1000, maxBodyBytes: 1e6, maxSubscriptionBytes: 1e6 };
  const [work, quotas] = [useClock(), new TenantQuotas(limits, new FairScheduler())];
  const send = (id: string, tenantId = id) =>
    quotas.firstTurn({ ...OPERATOR, projectId: 'project', id, tenantId }, {}).then(
      () => 'OK',
      ({ message }) => message,
    );
  const first = send('partner');
  work(1001);
  expect(await Promise.all([first, send('child', 'partner'), send('other')])).toEqual([
    'OK',
    expect.stringContaining('FAIRLEAD_MAX_BACKLOG_SECONDS'),
    'OK',
  ]);
  expect(await send('partner')).toBe('OK');
});

test('a result that is encoded over several turns is the same JSON', async () => {
  const long = fc.constantFrom('é"'.repeat(70_000), undefined);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 1 }),
      long,
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(fc.string(), tie('value'), { maxKeys: 4 }),
    ),
  }));
  const nextTurn = vi.fn(async () => undefined);
  const property = fc.asyncProperty(value, fc.boolean(), async (field, hasErrors) => {
    const result = {
      errors: hasErrors ? [new GraphQLError('failed', { path: ['field'] })] : undefined,
      data: { field },
    };
    expect((await encodeResult(result, 1e9, nextTurn)).toString() === JSON.stringify(result)).toBe(true);
  });
  await fc.assert(property, { seed: 20_261_229, numRuns: 100 });
  expect(nextTurn).toHaveBeenCalled();
});
