import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readDotenv } from '../../src/features/env-groups/dotenv.ts';
import { Failure } from '../../src/lib/errors.ts';

const RUNS = { seed: 20_240_611, numRuns: 2000 };

const read = (text: string) => readDotenv(text, 'dotenv');

function attempt(text: string) {
  try {
    return read(text);
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

test.each([
  ['A=1', '1'],
  ['A=', ''],
  ['A=""', ''],
  ['\ufeffA=1', '1'],
  ['  export\tA = two words  ', 'two words'],
  ['A=YQ==', 'YQ=='],
  ['A=b=c # note', 'b=c'],
  ['A=5$', '5$'],
  ['A="  #1 " # note', '  #1 '],
  [`A="it's"`, "it's"],
  [`A='{"a": "$HOME\\n"}'`, '{"a": "$HOME\\n"}'],
  ['A="one\r\n\r\n# two\r\nYQ=="\r\n', 'one\n\n# two\nYQ=='],
  ['A=naïve\u2028日本', 'naïve\u2028日本'],
])('reads %j as %j with no warning', (text, value) => {
  expect(read(text)).toEqual([{ key: 'A', value, line: 1, warnings: [] }]);
});

test.each([
  ['A=a#b', 'a#b', "Node's dotenv starts a comment"],
  ['A=#fff', '#fff', "Node's dotenv starts a comment"],
  ['A= # note', '', 'the # starts a comment'],
  ['A="a"#b', 'a', 'the # starts a comment'],
  ['A=pa$word', 'pa$word', 'the $ is not expanded'],
  ['A="$$"', '$$', 'the $ is not expanded'],
  [`A='$\u007bB}'`, '$\u007bB}', 'python-dotenv expands it'],
  ['A="a\\nb\\t\\"\\\\n\\q"', 'a\nb\t"\\n\\q', 'read as escapes'],
  ["A='it\\'s'", "it's", 'backslashes are kept'],
  ["A='C:\\dir\\'", 'C:\\dir\\', 'backslashes are kept'],
  ['A=C:\\new', 'C:\\new', 'the backslash is kept'],
  ['A=`a "b"`', 'a "b"', 'backticks'],
  ['A={"a":1}', '{"a":1}', 'a shell would act'],
  ['A=x?a=1&b=2', 'x?a=1&b=2', 'a shell would act'],
  ['A="a\nB=b"', 'a\nB=b', 'is a closing quote missing?'],
  ['A=“a”', '“a”', 'typographic quotes'],
  ['A=caf\ufffd', 'caf\ufffd', 'wrong encoding'],
  ['a.b-c=1', '1', 'a shell cannot set'],
])('reads %j as %j with a warning', (text, value, doubt) => {
  expect(read(text)).toMatchObject([{ value, warnings: [expect.stringContaining(doubt)] }]);
});

test('takes export as a name, or part of one, when no blank follows it', () => {
  expect(read('export=1\nexported=2').map(({ key }) => key)).toEqual(['export', 'exported']);
});

test.each([
  ['A=1\nB', 2, 'expected NAME=value'],
  ['export A', 1, 'expected NAME=value'],
  ['export =1', 1, 'expected NAME=value'],
  ['=1', 1, 'expected NAME=value'],
  ['A: 1', 1, 'expected NAME=value'],
  ['A="1\n2"\n\nset B=1', 4, 'expected NAME=value'],
  ['\rA="1\rB=2', 2, 'never closed'],
  ['A="1\nB="2"', 1, 'closed on line 2'],
  ["A='it''s'", 1, 'text follows the closing'],
  ['A=-----BEGIN KEY-----\nYQ==\n-----END KEY-----', 1, 'needs quotes'],
  [`A=${'Zm9v'.repeat(19)}\nYmE=`, 2, 'the end of the value above'],
  ['# \nA\0=\x001\0', 2, 'UTF-16'],
])('refuses %j at line %i', (text, line, message) => {
  expect(attempt(text)).toMatchObject({
    code: 'INVALID_INPUT',
    issues: [{ path: ['dotenv'], line, message: expect.stringContaining(message) }],
  });
});

describe('for any text', () => {
  const textOf = (units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });
  const value = textOf([...'an=#$\\"\'` \t\n\ré', '😀']);
  const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\r', '\\r')}"`;

  test('a value comes back from its quotes with its line, whatever stands around it', () => {
    const entry = fc.record({
      key: fc.stringMatching(/^[A-Za-z_]\w{0,8}$/),
      value,
      before: fc.constantFrom('', '\n', '  ', 'export ', '# it\'s "a=b\n'),
      equals: fc.constantFrom('=', ' = '),
      after: fc.constantFrom('', '\t', ' # "note\''),
    });
    const property = fc.property(fc.array(entry), fc.constantFrom('\n', '\r\n', '\r'), (entries, lineEnd) => {
      let text = '';
      const expected = entries.map(({ key, value, before, equals, after }) => {
        const line = (text + before).split('\n').length;
        text += `${before}${key}${equals}${quoted(value)}${after}\n`;
        return { key, value, line };
      });
      expect(read(text.replaceAll('\n', lineEnd))).toMatchObject(expected);
    });
    fc.assert(property, RUNS);
  });

  test('no error or warning quotes it, and an error names a line that it has', () => {
    const property = fc.property(textOf(['A=', 'A=', 'hunter2', ...'=#$\\"\'` \n']), (text) => {
      const result = attempt(text);
      const failed = result instanceof Failure;
      expect(failed ? result.message : result.flatMap(({ warnings }) => warnings).join()).not.toContain('hunter2');
      if (failed) expect(result.issues[0]?.line).toBeLessThanOrEqual(text.split('\n').length);
    });
    fc.assert(property, RUNS);
  });

  test('an assignment with no warning has the value that sh gives it', () => {
    const bare = textOf([...'0=#$\\"\'~:*{}[]!%,']);
    const inner = textOf([...'0=#$\\"\' \n~*!']);
    const spelling = fc.oneof(bare, ...['"', "'"].map((quote) => inner.map((text) => quote + text + quote)));
    const cases = fc.sample(spelling, RUNS).flatMap((text) => {
      const result = attempt(`A=${text}`);
      const [first, ...more] = result instanceof Failure ? [] : result;
      return first?.warnings.length === 0 && more.length === 0 ? [{ text, value: first.value }] : [];
    });
    const input = cases.map(({ text }) => `A=${text}\nprintf '%s\\0' "$A"\n`).join('');
    const values = execFileSync('sh', { input, encoding: 'utf8' }).split('\0');
    expect(cases.length).toBeGreaterThan(300);
    expect(cases.map(({ text }, index) => ({ text, value: values[index] }))).toEqual(cases);
  });
});

// At this length a reader that is quadratic takes minutes, and so outlasts the test's time limit.
test.each([
  ['A=', ' ', 'x', 1],
  ['A=x', ' ', 'y', 1],
  ['export', ' ', 'A=', 1],
  ["A='", "\\' ", "x'", 1],
  ['A="', '\\\\', '"', 1],
  ['A="', '\nAAAA', '"', 1],
  ['A=', '$', '', 1],
  ['', 'A=1\n', '', 1_000_000],
  ['', '\n', '', 0],
])('reads %j, a million times %j and %j in linear time', (head, unit, tail, count) => {
  expect(read(head + unit.repeat(1_000_000) + tail).length).toBe(count);
});
