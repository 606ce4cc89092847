import type { ReactNode } from 'react';
import type { Tone } from './badge.tsx';

/** One figure with its label. Tiles stand in a `<dl className="tiles">`. */
export function Tile(props: { label: string; value: ReactNode; tone?: Tone; children?: ReactNode }) {
  return (
    <div className="card tile" data-tone={props.tone}>
      <dt>{props.label}</dt>
      <dd>
        <b>{props.value}</b> {props.children}
      </dd>
    </div>
  );
}
