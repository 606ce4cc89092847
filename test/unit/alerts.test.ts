import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readConfig } from '../../src/config.ts';
import { type AlertState, MAX_CRASH_HOLD_MS, type Observation, step } from '../../src/features/alerts/alert-state.ts';
import { hasCrashedLately } from '../../src/features/alerts/crash-loop.ts';
import type { Pod } from '../../src/features/workloads/workloads.ts';

const { alertSettleMs, alertRoundMs, chatWindowMs } = readConfig({});
const SEEDED = { seed: 18, numRuns: 300 };

type Stretch = [observation: Observation, seconds: number];

/** Steps once a second, and gives each event with its second. */
function play(forSeconds: number, stretches: Stretch[]) {
  const timeline = stretches.flatMap(([observation, seconds]) => Array<Observation>(seconds).fill(observation));
  const events: [event: string, second: number][] = [];
  let state: AlertState | undefined;
  for (const [second, observation] of timeline.entries()) {
    const next = step(state, observation, second * 1000, { forMs: forSeconds * 1000, settleMs: alertSettleMs });
    if (next.event) events.push([next.event, second]);
    state = next.state;
  }
  return { events, timeline, state };
}

describe("an object's alert", () => {
  const observation = fc.constantFrom<Observation>('MATCHES', 'BETWEEN_CRASHES', 'CLEAR', 'UNKNOWN');
  const stretches = fc.array(fc.tuple(observation, fc.integer({ min: 1, max: 45 })), { maxLength: 12 });

  test('fires and resolves by turns, each only once the object has earned it, and is then forgotten', () => {
    fc.assert(
      fc.property(fc.nat(60), stretches, (forSeconds, given) => {
        const { events, timeline, state } = play(forSeconds, [...given, ['CLEAR', 30]]);
        expect(events.map(([event]) => event).join()).toMatch(/^(FIRE,RESOLVE,?)*$/);
        expect(state).toBeUndefined();
        for (const [event, second] of events) {
          const last = (seconds: number) => timeline.slice(Math.max(second - seconds, 0), second + 1);
          if (event === 'RESOLVE') expect(new Set(last(alertSettleMs / 1000))).toEqual(new Set(['CLEAR']));
          else {
            expect([timeline[second], second >= forSeconds]).toEqual(['MATCHES', true]);
            expect(last(forSeconds)).not.toContain('CLEAR');
          }
        }
      }),
      SEEDED,
    );
  });

  test('fires once in a crash loop, however long it looks sound between crashes and whatever outages there are', () => {
    const cycle = fc.tuple(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 590 }), fc.nat(100));
    fc.assert(
      fc.property(fc.array(cycle, { minLength: 1, maxLength: 4 }), (cycles) => {
        const loop = cycles.flatMap(([down, up, unknown]): Stretch[] => [
          ['MATCHES', down],
          ['BETWEEN_CRASHES', up],
          ['UNKNOWN', unknown],
        ]);
        expect(play(60, [...loop, ['MATCHES', 61]]).events.map(([event]) => event)).toEqual(['FIRE']);
      }),
      { ...SEEDED, numRuns: 100 },
    );
  });

  test('does not fire for one crash, or for faults that each end in time', () => {
    expect(
      play(60, [
        ['MATCHES', 2],
        ['BETWEEN_CRASHES', 180],
        ['CLEAR', 1],
      ]),
    ).toMatchObject({ events: [], state: undefined });
    expect(
      play(60, [
        ['MATCHES', 59],
        ['CLEAR', 1],
        ['MATCHES', 59],
      ]).events,
    ).toEqual([]);
  });

  test('is not held for ever by crashes that no longer make it match', () => {
    const { events } = play(0, [
      ['MATCHES', 1],
      ['BETWEEN_CRASHES', 700],
    ]);
    expect(events).toEqual([
      ['FIRE', 0],
      ['RESOLVE', (MAX_CRASH_HOLD_MS + alertSettleMs) / 1000],
    ]);
  });

  test('reaches a chat within 30 s of firing, and within 60 s of the recovery, with time left to send it', () => {
    const [, [, resolvedAt] = ['', Number.NaN]] = play(0, [
      ['MATCHES', 1],
      ['CLEAR', 100],
    ]).events;
    expect(chatWindowMs).toBeLessThanOrEqual(15_000);
    expect(resolvedAt * 1000 + alertRoundMs + chatWindowMs).toBeLessThanOrEqual(45_000);
  });
});

describe('a pod has crashed lately', () => {
  const NOW = Date.parse('2030-01-01T00:00:00Z');
  const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
  const container = { name: 'main', image: '', imageID: '', ready: true, restartCount: 1 };
  const restarted = (upFor: number, ranFor: number) => ({
    ...container,
    state: { running: { startedAt: ago(upFor) } },
    lastState: { terminated: { exitCode: 1, startedAt: ago(upFor + ranFor), finishedAt: ago(upFor) } },
  });
  const podWith = (status: Pod['status'], deletionTimestamp?: string): Pod => ({
    apiVersion: 'v1',
    kind: 'Pod',
    status,
    metadata: { name: 'pod', uid: '', resourceVersion: '', deletionTimestamp },
  });
  const running = (upFor: number, ranFor: number) => podWith({ containerStatuses: [restarted(upFor, ranFor)] });

  test.each([
    ['until it has been up for three minutes', running(179, 5), true],
    ['and no longer', running(181, 5), false],
    ['until it has been up for twice its last run', running(390, 200), true],
    ['but never for more than ten minutes', running(601, 86_400), false],
    ['while a sidecar is unproven', podWith({ initContainerStatuses: [restarted(1, 1)] }), true],
    [
      'not for an init container that got through',
      podWith({ initContainerStatuses: [{ ...container, state: { terminated: { exitCode: 0 } } }] }),
      false,
    ],
    [
      'not if it never restarted',
      podWith({ containerStatuses: [{ ...container, restartCount: 0, state: { waiting: {} } }] }),
      false,
    ],
    ['not once it is being replaced', podWith({ containerStatuses: [restarted(1, 1)] }, ago(0)), false],
  ])('%s', (_, pod, expected) => {
    expect(hasCrashedLately(pod, NOW)).toBe(expected);
  });
});
