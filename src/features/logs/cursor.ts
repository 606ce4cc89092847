import { z } from 'zod';
import type { LogSource } from '../../kube/streams/pod-log.ts';
import { readJson } from '../../lib/json.ts';
import type { Position } from './position.ts';

/** One container of one pod, and how far it has been delivered. */
export interface ContainerCursor extends LogSource {
  uid: string;
  position: Position;
}

const count = z.int().nonnegative();
const time = z.iso.datetime({ precision: 9 }).or(z.literal(''));
const stage = z.enum(['tail', 'reading', 'ended']);
const entry = z.tuple([z.string(), z.string(), z.string(), count, time, stage, z.tuple([count, count]).nullable()]);
const layout = z.tuple([z.literal(1), z.string(), z.array(entry).nullable()]);

/**
 * A cursor holds all of a stream's state, so it outlives the gateway and suits any replica. `requestHash` stands for
 * the arguments that chose the lines. The containers' cursors are null until the stream has first seen its pods.
 */
export function writeCursor(requestHash: string, containerCursors: ContainerCursor[] | null): string {
  const entries = containerCursors?.map(({ uid, pod, container, position }): z.infer<typeof entry> => {
    const { run, time, stage, anchor } = position;
    return [uid, pod, container, run, time, stage, anchor ? [anchor.checksum, anchor.linesRead] : null];
  });
  return Buffer.from(JSON.stringify([1, requestHash, entries ?? null])).toString('base64url');
}

/** Undefined for anything but a cursor of the same request. */
export function readCursor(requestHash: string, cursor: string): ContainerCursor[] | null | undefined {
  const [, itsHash, entries] = readJson(layout, Buffer.from(cursor, 'base64url')) ?? [];
  if (itsHash !== requestHash) return undefined;
  return (
    entries?.map(([uid, pod, container, run, time, stage, mark]) => {
      const anchor = mark ? { checksum: mark[0], linesRead: mark[1] } : undefined;
      return { uid, pod, container, position: { run, time, stage, anchor } };
    }) ?? null
  );
}
