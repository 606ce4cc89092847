import { expect, test } from 'vitest';
import { trim } from '../../src/kube/cache/trim.ts';

function annotationShown(value: string, copy: string): string | undefined {
  const metadata = { name: 'a', uid: '1', resourceVersion: '1', annotations: { copy } };
  const data = { password: Buffer.from(value).toString('base64') };
  return trim({ apiVersion: 'v1', kind: 'Secret', metadata, data }).metadata.annotations.copy;
}

const KEY_FILE = '{\n  "key": "a/b<c>\\d",\n  "owner": "Zoë"\n}\n';
const goJson = (text: string) =>
  JSON.stringify(text).replace(/[<>ë]/g, (each) => `\\u00${each.charCodeAt(0).toString(16)}`);

test.for([
  ['in JSON', KEY_FILE, JSON.stringify({ value: KEY_FILE })],
  ['in JSON twice', KEY_FILE, JSON.stringify(JSON.stringify(KEY_FILE))],
  ['with escaped characters', KEY_FILE, goJson(KEY_FILE)],
  ['in a URL', 'p@ss/word with spaces', `postgres://me:${encodeURIComponent('p@ss/word with spaces')}@db`],
  ['of symbols, in JSON', 'a"#$b%^&c*(!d', JSON.stringify('a"#$b%^&c*(!d')],
  ['without its newline', 'correct-horse-battery\n', 'correct-horse-battery'],
  ['cut short', 'ab'.repeat(100), `${'ab'.repeat(30)}…`],
  ['short, beside its key', 'hunter2', '{"password":"hunter2"}'],
] as const)('an annotation that holds a value %s is masked', ([, value, copy]) => {
  expect(annotationShown(value, copy)).toBe('***');
});

test.for([
  ['true', 'true'],
  ['', 'the password is rotated'],
  ['correct-horse-battery', 'horse'],
  ['!@#$^&*()_+-=', 'a note'],
] as const)('beside the value %j, the annotation %j is shown', ([value, note]) => {
  expect(annotationShown(value, note)).toBe(note);
});
