import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Capacity, type Consumer } from '../../src/kube/cache/capacity.ts';
import { byLabel } from '../../src/kube/cache/indexes.ts';
import { PendingWrites } from '../../src/kube/cache/pending-writes.ts';
import { Store } from '../../src/kube/cache/store.ts';
import { View } from '../../src/kube/cache/view.ts';
import { ListSplitter } from '../../src/kube/client/list-splitter.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import { labelSelector } from '../../src/kube/label-selector.ts';
import { type KubeObject, keyOf } from '../../src/kube/objects.ts';

const SEEDED = { seed: 20_261_229, numRuns: 300 };

test('a list gives the same items wherever its bytes are cut', () => {
  const text = fc.string({ unit: fc.constantFrom('"', '\\', '[', ']', '{', '}', ',', 'é', '😀', 'a') });
  const item = fc.dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 3 });
  const property = fc.property(
    fc.array(item),
    text,
    fc.array(fc.nat(20), { minLength: 1 }),
    fc.nat(2),
    (items, token, sizes, indent) => {
      const envelope = { kind: 'List', items: [], metadata: { continue: token } };
      const bytes = Buffer.from(JSON.stringify({ ...envelope, items }, undefined, indent));
      const [splitter, found]: [ListSplitter, string[]] = [new ListSplitter(), []];
      for (let at = 0, turn = 0; at < bytes.length; turn++) {
        const size = 1 + (sizes[turn % sizes.length] ?? 0);
        found.push(...splitter.push(bytes.subarray(at, at + size)));
        at += size;
      }
      expect([found.map((each) => JSON.parse(each)), JSON.parse(splitter.envelope())]).toEqual([
        JSON.parse(JSON.stringify(items)),
        envelope,
      ]);
    },
  );
  fc.assert(property, SEEDED);
});

test("a view shows all of this replica's writes, however far behind the watch is", () => {
  const step = fc.record({
    namespace: fc.constantFrom('a', 'b'),
    name: fc.constantFrom('x', 'y', 'z'),
    app: fc.constantFrom('web', 'db', undefined),
    /** How many events the watch brings after the write. */
    delivered: fc.constantFrom(0, 0, 0, 1, 3),
  });
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    const [store, truth] = [new Store(), new Map<string, KubeObject>()];
    const writes = new PendingWrites(store);
    const view = new View({ store, writes }, { kind: KINDS.Pod, namespace: 'a' }, labelSelector('app=web'));
    const events: (() => void)[] = [];
    for (const [index, { namespace, name, app, delivered }] of steps.entries()) {
      const [key, version] = [`${namespace}/${name}`, index + 1];
      const uid = truth.get(key)?.metadata.uid ?? `uid-${version}`;
      const metadata = { namespace, name, uid, resourceVersion: `${version}`, labels: { app: `${app}` } };
      const object = { apiVersion: 'v1', kind: 'Pod', metadata };
      if (app) writes.put(truth.set(key, object).get(key) ?? object);
      else if (truth.delete(key)) writes.delete(key, uid);
      events.push(() => {
        const known = store.get(key);
        if (app) store.set(object);
        else if (known) store.delete(known);
        writes.forgetUpTo(version);
      });
      for (const deliver of events.splice(0, delivered)) deliver();

      const expected = [...truth.keys()]
        .sort()
        .flatMap((each) => truth.get(each) ?? [])
        .filter((each) => view.includes(each));
      const found = view.find(byLabel, 'app=web').map(keyOf).sort();
      expect([[...view.values()], view.count(), found]).toEqual([expected, expected.length, expected.map(keyOf)]);
    }
  });
  fc.assert(property, SEEDED);
});

describe('when the mirrors are full', () => {
  /** Each is `PROJECT/TENANT OBJECTS`, and is idle without a tenant. Returns those that were ended, in order. */
  function ended(...mirrors: string[]): string[] {
    const [capacity, names]: [Capacity, string[]] = [new Capacity({ objects: 100, bytes: 1, watches: 100 }), []];
    for (const name of mirrors) {
      const [project = '', tenant, objects] = name.split(/[/ ]/);
      const consumer: Consumer = {
        project,
        isIdle: !tenant,
        tenants: () => new Set(tenant ? [tenant] : []),
        end() {
          names.push(name);
          capacity.free(consumer);
        },
      };
      capacity.charge(consumer, { objects: Number(objects), bytes: 0, watches: 1 });
    }
    return names;
  }

  test.for([
    ['one that is alone may use all', ['p/a 100'], []],
    ['idle ones go first', ['p/a 90', 'q/ 5', 'q/b 6'], ['q/ 5']],
    ['the project that holds most gives way', ['p/a 30', 'p/b 31', 'q/c 40'], ['p/b 31']],
    ['within it the tenant that holds most loses its largest', ['p/a 26', 'p/a 25', 'p/b 45', 'q/c 5'], ['p/a 26']],
  ] as const)('%s', ([, mirrors, expected]) => {
    expect(ended(...mirrors)).toEqual(expected);
  });
});
