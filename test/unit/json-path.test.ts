import { expect, test } from 'vitest';
import { compileJsonPath } from '../../src/kube/table/json-path.ts';

// What a path finds is compared with the API server in test/api/finding.test.ts.

test('a path that would visit billions of values is given up, and the next one is not affected', () => {
  const [union, root] = [`[${Array(2000).fill(0)}]`, { a: [[[1]]] }];
  expect([`.a${union.repeat(3)}`, '.a[0,0][0,0][0]'].map((path) => compileJsonPath(path)?.(root))).toEqual([
    undefined,
    1,
  ]);
});
