import { invalid } from '../../lib/errors.ts';
import { readDotenv } from './dotenv.ts';

export interface ChangeInput {
  variables?: Record<string, string>;
  secrets?: Record<string, string>;
  dotenv?: string;
  secretDotenv?: string;
  remove?: string[];
}

/** What is to become of one key. */
export type KeyChange = { to: 'plain' | 'secret'; value: string } | { to: 'removed' };

export interface GroupChange {
  edits: Map<string, KeyChange>;
  warnings: string[];
}

interface KeyInput {
  key: string;
  edit: KeyChange;
  path: keyof ChangeInput;
  /** In a .env text. */
  line?: number;
  /** In a map or a list, from 1. */
  item?: number;
  warnings?: string[];
}

/** Linux's MAX_ARG_STRLEN, which holds NAME=value and a closing NUL. */
const MAX_VARIABLE_BYTES = 128 * 1024;

/** Checks all five inputs and joins them. No error or warning quotes a value, or text that is not a valid key. */
export function readChange(input: ChangeInput): GroupChange {
  const keys = new Map<string, KeyInput>();
  const warnings: string[] = [];
  for (const keyInput of keysIn(input)) {
    const { key, path, line } = keyInput;
    check(keyInput);
    const earlier = keys.get(key);
    if (earlier && earlier.path !== path) {
      throw invalid(path, `${key} is also in ${locationOf(earlier)}; give each key in one place`, line);
    }
    const aboutKey = [...(keyInput.warnings ?? []), ...podWarnings(keyInput)];
    if (earlier?.line) aboutKey.push(`${key} is also set on line ${earlier.line}; the later value is used`);
    for (const warning of aboutKey) warnings.push(`${locationOf(keyInput)}: ${warning}`);
    keys.set(key, keyInput);
  }
  for (const file of ['dotenv', 'secretDotenv'] as const) {
    if (input[file]?.trim() === '') warnings.push(`${file} is empty, so it sets nothing`);
  }
  return { edits: new Map([...keys].map(([key, { edit }]) => [key, edit])), warnings };
}

function* keysIn(input: ChangeInput): Generator<KeyInput> {
  for (const [to, map, file] of [
    ['plain', 'variables', 'dotenv'],
    ['secret', 'secrets', 'secretDotenv'],
  ] as const) {
    for (const [index, [key, value]] of Object.entries(input[map] ?? {}).entries()) {
      yield { key, edit: { to, value }, path: map, item: index + 1 };
    }
    for (const { key, value, line, warnings } of readDotenv(input[file] ?? '', file)) {
      yield { key, edit: { to, value }, path: file, line, warnings };
    }
  }
  for (const [index, key] of (input.remove ?? []).entries()) {
    yield { key, edit: { to: 'removed' }, path: 'remove', item: index + 1 };
  }
}

function check({ key, edit, path, line, item }: KeyInput): void {
  if (!/^[\w.-]{1,253}$/.test(key) || key === '.' || key.startsWith('..')) {
    const rule = 'must be 1 to 253 ASCII letters, digits, "_", "-" and ".", and cannot be "." or start with ".."';
    throw invalid(path, `${item ? `key number ${item}` : 'the name'} ${rule}`, line);
  }
  if (edit.to === 'removed') return;
  if (edit.value.includes('\0')) {
    throw invalid(path, `the value of ${key} holds a NUL character, with which no container starts`, line);
  }
  if (/\p{Cs}/u.test(edit.value)) throw invalid(path, `the value of ${key} holds half of a surrogate pair`, line);
}

function* podWarnings({ key, edit }: KeyInput): Generator<string> {
  if (edit.to === 'removed') return;
  if (/^\d/.test(key)) yield `${key} starts with a digit, so a shell cannot read it and older kubelets leave it out`;
  if (Buffer.byteLength(`${key}=${edit.value}`) >= MAX_VARIABLE_BYTES) {
    yield `${key} is over 128 KiB, so Linux starts no program that has it in its environment; mount it as a file`;
  }
}

function locationOf({ path, line }: KeyInput): string {
  return line === undefined ? path : `line ${line} of ${path}`;
}
