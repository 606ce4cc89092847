import { StringDecoder } from 'node:string_decoder';

/** About 2,000 tokens. */
export const MAX_TEXT_BYTES = 8000;

/** As many of the first blocks as fit, on lines of their own. `rest` says what to do about those that are left out. */
export function boundedText(blocks: string[], rest: (count: number) => string): string {
  const whole = blocks.join('\n');
  if (Buffer.byteLength(whole) <= MAX_TEXT_BYTES) return whole;
  let room = MAX_TEXT_BYTES - Buffer.byteLength(rest(blocks.length));
  const count = blocks.findIndex((block) => {
    room -= Buffer.byteLength(block) + 1;
    return room < 0;
  });
  return [...blocks.slice(0, count), rest(blocks.length - count)].join('\n');
}

/** Text as part of one line, so that what a pod or a CRD's author has written cannot pass for a line of the tool's own. */
export function clip(text: string, maxBytes: number): string {
  const kept = new StringDecoder().write(Buffer.from(text.slice(0, maxBytes)).subarray(0, maxBytes));
  const line = kept.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ');
  return kept.length < text.length ? `${line}…` : line;
}
