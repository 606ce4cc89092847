import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ObjectList } from '../../src/data/object-list.ts';
import { decide, namespaceMatcher } from '../../src/features/pull-secrets/namespace-selection.ts';
import { policyState } from '../../src/features/pull-secrets/policy-status.ts';
import { actionFor, type Content, ownerIdOf, type Secret } from '../../src/features/pull-secrets/secret.ts';
import {
  type Auths,
  type LastGood,
  lastGood,
  merge,
  type SourceResult,
} from '../../src/features/pull-secrets/source-logins.ts';
import { readSpec } from '../../src/features/pull-secrets/spec.ts';
import { WorkQueue } from '../../src/features/pull-secrets/work-queue.ts';
import { contentsOf } from '../../src/kube/cache/direct-list.ts';
import { View } from '../../src/kube/cache/view.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import type { KubeObject, Metadata } from '../../src/kube/objects.ts';
import { Failure } from '../../src/lib/errors.ts';
import { createLog } from '../../src/lib/log.ts';
import { sleep } from '../../src/lib/wait.ts';

const SEEDED = { seed: 5, numRuns: 3000 };
const strings = fc.dictionary(fc.constantFrom('a', 'b', 'constructor'), fc.constantFrom('', '1'), {
  noNullPrototype: true,
});

function objectOf(metadata: Partial<Metadata> & { name: string }): KubeObject {
  return { apiVersion: 'v1', kind: 'Any', metadata: { uid: 'uid', resourceVersion: '1', ...metadata } };
}

function listOf(objects: KubeObject[]): ObjectList {
  return new ObjectList([new View(contentsOf(objects), { kind: KINDS.Secret })]);
}

test('a Secret comes only where it is chosen, and goes only where that is known to be right', () => {
  const flags = ['byName', 'byLabel', 'byAnnotation', 'hasPod', 'admitsPods', 'terminating', 'deleted'] as const;
  const fixture = fc.record({
    is: fc.subarray([...flags, 'hasLogin', 'namespacesUnknown', 'podsUnknown']),
    current: fc.constantFrom(undefined, 'psp_1 here/pull', 'psp_2 here/pull', 'psp_1 there/pull', ''),
    former: fc.constantFrom(undefined, 'psp_1 here/old', 'psp_2 here/old', 'psp_1 here/pull', ''),
  });
  fc.assert(
    fc.property(fixture, ({ is: given, current, former }) => {
      const is = (flag: (typeof given)[number]) => given.includes(flag);
      const spec = readSpec({
        secretName: 'pull',
        registries: ['any'],
        namespaces: [is('byName') ? 'here' : 'there'],
        namespaceSelectors: ['never', 'label=true'],
        namespaceAnnotations: { always: 'yes', annotation: 'true' },
        podSelectors: ['never', 'pod=true'],
        podNamespaces: 'admits=true',
      });
      const namespace = objectOf({
        name: 'here',
        labels: { label: `${is('byLabel')}`, admits: `${is('admitsPods')}` },
        annotations: { always: 'yes', annotation: `${is('byAnnotation')}` },
        deletionTimestamp: is('terminating') ? 'now' : undefined,
      });
      const pods = [
        objectOf({ namespace: 'here', name: 'pod', labels: { pod: `${is('hasPod')}` } }),
        objectOf({ namespace: 'here-too', name: 'pod', labels: { pod: 'true' } }),
      ];
      const secrets = Object.entries({ old: former, pull: current }).flatMap(([name, mark]) =>
        mark === undefined ? [] : objectOf({ namespace: 'here', name, annotations: { 'fairlead.dev/owner': mark } }),
      );
      const chooses = is('deleted') ? undefined : namespaceMatcher(spec);
      const { put, remove } = decide(
        { owner: 'psp_1', secretName: 'pull', chooses, hasLogin: is('hasLogin') },
        'here',
        {
          secrets: listOf(secrets),
          namespaces: is('namespacesUnknown') ? undefined : listOf([namespace]),
          pods: is('podsUnknown') ? undefined : listOf(pods),
        },
      );

      const [old, pull] = [former === 'psp_1 here/old' ? ['old'] : [], current === 'psp_1 here/pull' ? ['pull'] : []];
      const outright = is('byName') || is('byLabel') || is('byAnnotation');
      const expected = () => {
        if (is('deleted')) return [false, [...old, ...pull]];
        if (is('namespacesUnknown')) return [pull.length > 0, []];
        if (is('terminating')) return [false, []];
        if (!outright && is('admitsPods') && is('podsUnknown')) return [pull.length > 0, []];
        if (outright || (is('admitsPods') && is('hasPod'))) return [is('hasLogin') || pull.length > 0, old];
        return [false, [...old, ...pull]];
      };
      expect([put, remove.map(({ metadata }) => metadata.name)]).toEqual(expected());
    }),
    SEEDED,
  );
});

/** RFC 7386. */
function mergePatch(target: unknown, patch: unknown): unknown {
  if (typeof patch !== 'object' || patch === null) return patch;
  const fields = new Map(Object.entries(target ?? {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, mergePatch(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

test("through any edits, one change gives a Secret its content, keeps others' labels, and needs no second", () => {
  const step = fc.record({
    wanted: fc.record({ config: fc.constantFrom('{}', '{"auths":{}}'), labels: strings, annotations: strings }),
    edit: fc.constantFrom(
      {},
      { immutable: true },
      { type: 'Opaque' },
      { data: { '.dockerconfigjson': 'e30K' } },
      { metadata: { labels: { 'fairlead.dev/login': null, a: null } } },
    ),
  });
  fc.assert(
    fc.property(fc.array(step, { minLength: 1 }), (steps) => {
      let secret: Secret | undefined;
      for (const { wanted, edit } of steps) {
        const content: Content = { kind: 'policy', owner: 'psp_1', name: 'pull', ...wanted };
        const change = actionFor(content, 'here', secret);
        const base = change.verb === 'patch' ? secret : objectOf({ namespace: 'here', name: 'pull' });
        const after = ('body' in change ? mergePatch(base, change.body) : secret) as Secret;
        if (secret?.immutable && change.verb === 'patch') expect(after.data).toEqual(secret.data);
        const { labels, annotations = {} } = after.metadata;
        expect(labels).toEqual({ ...wanted.labels, 'fairlead.dev/login': 'policy', ...(secret && { theirs: '1' }) });
        const visible = Object.entries(annotations).filter(([key]) => !key.startsWith('fairlead.dev/'));
        expect(Object.fromEntries(visible)).toEqual(wanted.annotations);
        expect([after.type, after.data, ownerIdOf(after)]).toEqual([
          'kubernetes.io/dockerconfigjson',
          { '.dockerconfigjson': btoa(wanted.config) },
          'psp_1',
        ]);
        expect(actionFor(content, 'here', after).verb).toBe('leave');
        expect(actionFor({ ...content, owner: 'psp_2' }, 'here', after).verb).toBe('refuse');
        secret = mergePatch(mergePatch(after, edit), { metadata: { labels: { theirs: '1' } } }) as Secret;
      }
    }),
    { ...SEEDED, numRuns: 500 },
  );
});

test("each address has the last good login of the earliest source that has one, and none of a dropped source's", () => {
  const turn = fc.uniqueArray(
    fc.record({
      source: fc.constantFrom('x', 'y', 'z'),
      hosts: fc.option(fc.subarray(['a', 'b']), { nil: undefined, freq: 2 }),
    }),
    { selector: ({ source }) => source },
  );
  fc.assert(
    fc.property(fc.array(turn, { minLength: 1 }), (turns) => {
      let good: LastGood = {};
      let model: { source: string; hosts: string[]; at: number }[] = [];
      for (const [at, sources] of turns.entries()) {
        const readings = sources.map(({ source, hosts }): [string, SourceResult] => {
          const login = { username: source, password: `${at}` };
          return [
            source,
            hosts ? { auths: { entries: hosts.map((it) => [it, login]), expiresAt: at } } : { error: 'no' },
          ];
        });
        good = lastGood(readings, good);
        model = sources.flatMap(({ source, hosts }) =>
          hosts ? { source, hosts, at } : model.filter((each) => each.source === source),
        );
        const { entries, expiresAt } = merge(
          readings.map(([source]) => source),
          good,
          -1,
        );
        const winners = ['a', 'b'].map((host) => model.find(({ hosts }) => hosts.includes(host)));
        expect(['a', 'b'].map((host) => new Map(entries).get(host))).toEqual(
          winners.map((it) => it && { username: it.source, password: `${it.at}` }),
        );
        expect(expiresAt).toBe(winners.map((it) => it?.at).sort((a = 0, b = 0) => a - b)[0]);
      }
    }),
    { ...SEEDED, numRuns: 500 },
  );
});

test('a policy is READY only when it is at rest with a login and nothing has failed', () => {
  const fine = {
    outage: undefined,
    isSettled: true,
    sources: [{ name: 'x', error: null }],
    hasLogin: true,
    failures: [],
  };
  expect(policyState(fine)).toEqual({ state: 'READY', reason: null });
  expect(policyState({ ...fine, isSettled: false })).toBeUndefined();
  expect(policyState({ ...fine, isSettled: false, outage: 'down' })).toEqual({ state: 'FAILED', reason: 'down' });
  expect(policyState({ ...fine, hasLogin: false })?.reason).toBe('it has no source with a login');
  const failures = Object.entries({ b: 'later', a: 'full' });
  expect(policyState({ ...fine, sources: [{ name: 'x', error: 'gone' }], failures })).toEqual({
    state: 'FAILED',
    reason: 'source "x": gone; namespace "a" (and 1 more): full',
  });
});

test('a key that fails is retried ever more slowly, delays no other, and rests once the duty has ended', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const tries: string[] = [];
  let isLeader = true;
  const queue = new WorkQueue({ isLeader: () => isLeader, log: createLog('silent') }, async (key) => {
    tries.push(key);
    await sleep(10);
    if (key === 'bad') throw new Failure('FORBIDDEN', 'refused');
  });
  for (const key of ['bad', 'good', 'good']) queue.add(key);
  await vi.advanceTimersByTimeAsync(5);
  queue.add('good');
  await vi.advanceTimersByTimeAsync(1);
  expect([tries, queue.isSettled]).toEqual([['bad', 'good'], false]);
  await vi.advanceTimersByTimeAsync(50);
  expect([tries, queue.isSettled, queue.failures]).toEqual([['bad', 'good', 'good'], true, [['bad', 'refused']]]);

  await vi.advanceTimersByTimeAsync(100_000);
  tries.length = 0;
  await vi.advanceTimersByTimeAsync(320_000);
  expect(tries.length).toBeGreaterThanOrEqual(9);
  expect(tries.length).toBeLessThanOrEqual(20);
  [isLeader, tries.length] = [false, 0];
  await vi.advanceTimersByTimeAsync(100_000);
  expect(tries).toEqual([]);
});

test("a login that has run out gives way to a later source's", () => {
  const auths = (username: string, expiresAt?: number) =>
    ({ entries: [['host', { username, password: '' }]], expiresAt }) satisfies Auths;
  const at = (now: number) => merge(['token', 'spare'], { token: auths('token', 100), spare: auths('spare') }, now);
  expect([at(99), at(100)]).toEqual([auths('token', 100), auths('spare')]);
});
