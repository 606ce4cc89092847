import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCursor, writeCursor } from '../../src/features/logs/cursor.ts';
import { advance, type Position, Seeker, sinceTimeOf, timeAt } from '../../src/features/logs/position.ts';
import { type LogLine, parseLog } from '../../src/kube/streams/pod-log.ts';

const SOURCE = { pod: 'web', container: 'main' };
const START: Position = { run: 0, time: '', stage: 'reading' };
const SEEDED = { seed: 20_251_225, numRuns: 1000 };

/** Lines that repeat their text and their time, and now and then are a little out of order. */
const log = fc
  .array(
    fc.tuple(fc.constantFrom(0, 0, 0, 1, 400, 1700), fc.constantFrom(0, 0, 0, 1, 900), fc.constantFrom('', 'a', 'b')),
    {
      maxLength: 40,
      size: 'max',
    },
  )
  .map((entries): LogLine[] => {
    let clock = Date.UTC(2026, 0, 1);
    return entries.map(([tick, lateness, text]) => {
      clock += tick;
      return { ...SOURCE, time: timeAt(clock - lateness), text, truncated: false };
    });
  });

function inPieces<T extends { length: number; slice(from: number, to: number): T }>(whole: T, size: number): T[] {
  return Array.from({ length: Math.ceil(whole.length / size) }, (_, at) => whole.slice(at * size, (at + 1) * size));
}

/** What a request from `position` gives, of a kubelet that filters by whole seconds. */
function resume(file: LogLine[], position: Position, chunkSize: number) {
  const since = Date.parse(sinceTimeOf(position) ?? '1970');
  const seeker = new Seeker(position);
  const served = file.filter(({ time }) => Date.parse(time) >= since);
  const lines = inPieces(served, chunkSize).flatMap((chunk) => (seeker.overshot ? [] : seeker.unread(chunk)));
  return { lines, lost: seeker.overshot || !seeker.found };
}

test('reading that is cut anywhere, and goes on from a cursor, gives each line once', () => {
  const property = fc.property(log, fc.array(fc.nat(8)), fc.integer({ min: 1, max: 9 }), (file, cuts, chunkSize) => {
    const read: LogLine[] = [];
    let position = START;
    for (const count of [...cuts, file.length]) {
      const { lines, lost } = resume(file, position, chunkSize);
      expect(lost).toBe(false);
      const taken = lines.slice(0, count);
      read.push(...taken);
      const cursor = writeCursor('subject', [{ ...SOURCE, uid: 'uid', position: advance(position, taken) }]);
      position = readCursor('subject', cursor)?.[0]?.position ?? START;
    }
    expect(read.map((line) => file.indexOf(line))).toEqual(file.map((_, index) => index));
  });
  fc.assert(property, SEEDED);
});

test('a rotation that takes unread lines is noticed', () => {
  const property = fc.property(log, fc.nat(40), fc.nat(40), (lines, readCount, unread) => {
    const file = lines.map((line, index) => ({
      ...line,
      time: timeAt(Date.UTC(2026, 0, 1) + 100 * (index >> 2)),
      text: `${index}`,
    }));
    fc.pre(readCount > 0 && readCount + unread < file.length);
    const position = advance(START, file.slice(0, readCount));
    expect(resume(file.slice(readCount + unread + 1), position, 3).lost).toBe(true);
  });
  fc.assert(property, SEEDED);
});

test('lines come out the same however their bytes are split', async () => {
  const text = fc.string({ unit: 'binary' }).map((each) => each.replaceAll('\n', ''));
  const property = fc.asyncProperty(fc.array(text), fc.integer({ min: 1, max: 80 }), async (texts, chunkSize) => {
    const bytes = Buffer.from(texts.map((each) => `${timeAt(0)} ${each}\n`).join(''));
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += chunkSize) yield bytes.subarray(at, at + chunkSize);
    }
    const parsed: string[] = [];
    for await (const { lines } of parseLog(chunks(), SOURCE)) parsed.push(...lines.map((line) => line.text));
    expect(parsed).toEqual(texts);
  });
  await fc.assert(property, SEEDED);
});
