import fc from 'fast-check';
import { expect, test } from 'vitest';
import { writeYaml } from '../../src/kube/manifests/write-yaml.ts';
import { NodeBudget, readYaml } from '../../src/kube/manifests/yaml.ts';

const PIECES = [
  ...['on', 'y', 'null', '~', '0o17', '0X1f', '1e3', '1_000', '12:30', '2026-01-01', '<<', '=', '---', '...', 'a'],
  ...[' ', '\t', '\n', '\r\n', '\ufeff', '\u0085', '\u2028', '#', ': ', '- ', '"', "'", '\\', '*', '{', '|', 'é'],
];

test('what is written is read back as the same value, whatever its texts look like', async () => {
  const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }).map((pieces) => pieces.join(''));
  const property = fc.asyncProperty(text, text, async (key, value) => {
    const written = { data: { [key]: value }, list: [value, 1, true] };
    const read: unknown[] = [];
    for await (const { value } of readYaml(writeYaml(written), { path: '', title: '' }, new NodeBudget(1000)))
      read.push(value);
    expect(read).toEqual([written]);
  });
  await fc.assert(property, { numRuns: 3000, seed: 1 });
});
