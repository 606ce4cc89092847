import type { ReactNode } from 'react';
import type { Stream } from '../gateway/use-stream.ts';
import { Badge, toneOf } from './badge.tsx';
import { Empty, Notice } from './notice.tsx';

const MAX_LINES = 2000;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

export interface Line {
  number: number;
  /** A notice about the stream has none. */
  time?: string;
  source: string;
  text: string;
}

/** Two lines can be equal in all else, so each gets a number. */
export function append(held: Line[], added: Omit<Line, 'number'>[]): Line[] {
  const next = (held.at(-1)?.number ?? 0) + 1;
  return [...held, ...added.map((line, index) => ({ ...line, number: next + index }))].slice(-MAX_LINES);
}

/** A stream of lines. `children` stand beside its state. */
export function Log({ stream: { held, state, error }, children }: { stream: Stream<Line[]>; children?: ReactNode }) {
  const sources = [...new Set(held.map(({ source }) => source))];
  return (
    <>
      <div className="toolbar">
        {children}
        <span role="status" aria-label="Log">
          <Badge state={state} />
        </span>
      </div>
      <Notice tone={toneOf(state)}>{state === 'FAILED' && error}</Notice>
      <div className="log" role="log">
        {held.length === 0 && <Empty>No lines yet.</Empty>}
        <ol>
          {held.map(({ number, time, source, text }) => (
            <li key={number}>
              <time>{time && CLOCK.format(new Date(time))}</time>
              <span style={{ color: colourOf(sources.indexOf(source)) }}>{source}</span>
              {time ? <samp>{text}</samp> : <i>{text}</i>}
            </li>
          ))}
        </ol>
      </div>
    </>
  );
}

/** Golden-ratio steps keep hues apart, and their range leaves out red, which means a fault. */
function colourOf(index: number): string {
  const hue = 160 + ((20 + index * 111) % 180);
  return `light-dark(oklch(50% 0.13 ${hue}), oklch(78% 0.11 ${hue}))`;
}
