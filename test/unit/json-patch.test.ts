import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import { expect, test } from 'vitest';
import { diffJson } from '../../src/lib/json-patch.ts';

const seed = 20_261_229;

function expectExact(before: unknown, after: unknown): string {
  const patch = JSON.stringify(diffJson({ data: before }, { data: after }));
  const start = JSON.parse(JSON.stringify({ data: before }));
  const { newDocument } = jsonPatch.applyPatch(start, JSON.parse(patch), true);
  expect(JSON.parse(JSON.stringify(newDocument))).toEqual(JSON.parse(JSON.stringify({ data: after })));
  return patch;
}

test('a patch turns any value into any other, also where many of their parts are equal', () => {
  const key = fc.constantFrom('id', 'cursor', 'node', 'a/b', '~1', '', '-', 'toString', 'constructor', '__proto__');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 1, 2, 'a', true),
      fc.array(tie('value'), { maxLength: 8 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const rows = fc.array(fc.record({ id: fc.nat(12), n: fc.nat(2) }, { requiredKeys: ['n'] }), { maxLength: 12 });
  for (const each of [value, rows, fc.array(fc.nat(9), { maxLength: 12 })])
    fc.assert(
      fc.property(each, each, (before, after) => void expectExact(before, after)),
      { seed, numRuns: 700 },
    );
});

test.for([true, false])(
  'one row that changes, enters, leaves or moves among 1,000 costs under 400 bytes (ids: %s)',
  (hasId) => {
    const row = (at: number, restarts = 0) => ({
      ...(hasId && { id: `res_${'x'.repeat(100)}${at}` }),
      name: `web-7d9c6b5f4d-${at}`,
      namespace: 'shop',
      status: 'Running',
      restarts,
    });
    const rows = Array.from({ length: 1000 }, (_, at) => row(at));
    const page = (nodes: unknown[]) => ({ cluster: { pods: { nodes } } });
    const property = fc.property(fc.nat(999), fc.nat(999), (from, to) => {
      const without = rows.toSpliced(from, 1);
      const changes = [
        rows.with(from, row(from, 1)),
        rows.toSpliced(to, 0, row(5000)),
        rows.toSpliced(to, 0, row(5000)).slice(0, 1000),
        without,
        without.toSpliced(to, 0, row(from)),
        without.toSpliced(to, 0, row(from, 1)),
      ];
      for (const after of changes) expect(expectExact(page(rows), page(after)).length).toBeLessThan(400);
    });
    fc.assert(property, {
      seed,
      numRuns: 5,
      examples: [
        [0, 999],
        [999, 0],
      ],
    });
  },
);

test('a list that is shuffled is replaced', () => {
  const numbers = Array.from({ length: 1000 }, (_, at) => at);
  expect(diffJson(numbers, numbers.toReversed())).toEqual([{ op: 'replace', path: '', value: numbers.toReversed() }]);
});
