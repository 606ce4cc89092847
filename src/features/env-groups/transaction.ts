import { Mutex } from 'async-mutex';
import { Failure, failedWith } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import { sleep } from '../../lib/wait.ts';
import type { GroupObjects } from './group.ts';
import type { GroupClient } from './group-client.ts';

/** The next write for the objects as they are, or none once they are as wanted. It gives false if it lost a race. */
export type NextWrite = (objects: GroupObjects) => (() => Promise<boolean>) | undefined;

export interface Transaction {
  forward: NextWrite;
  /** Whether a write of `forward` may have taken effect. */
  hasWritten(): boolean;
  undo: NextWrite;
}

/** How long a change may wait, for this gateway's earlier changes and then for other writers. */
const TIMEOUT_MS = 30_000;
const UNDO_TIMEOUT_MS = 5000;
/** A change takes three writes at most. Far more mean that something, such as a webhook, keeps reverting it. */
const EXPECTED_WRITES = 3;
const MAX_WRITES = 20;
const MAX_PAUSE_MS = 200;

/** One for each group that this process is changing. They only save retries: the writes' preconditions keep it right. */
const mutexes = new Map<string, Mutex>();

/**
 * Kubernetes has no write that spans two objects. So this reads both, makes one write, and starts over until nothing
 * is left to do: whoever writes last also looks last, and a race cannot end in a mix of two changes to one key.
 * After a failure it takes back what was written, or says that it could not.
 */
export async function transact(group: GroupClient, transaction: Transaction): Promise<GroupObjects> {
  const deadline = Date.now() + TIMEOUT_MS;
  const mutex = mutexes.get(group.id) ?? new Mutex();
  mutexes.set(group.id, mutex);
  try {
    return await mutex.runExclusive(() => run(group, transaction, deadline));
  } finally {
    if (!mutex.isLocked()) mutexes.delete(group.id);
  }
}

/** Calls `remember` if the write took effect, or got no answer and so may have. */
export async function tracked(write: Promise<boolean>, remember: () => void): Promise<boolean> {
  const held = await write.catch((error) => {
    if (failedWith(error, 'UNAVAILABLE')) remember();
    throw error;
  });
  if (held) remember();
  return held;
}

async function run(group: GroupClient, transaction: Transaction, deadline: number): Promise<GroupObjects> {
  if (Date.now() > deadline) {
    throw new Failure('UNAVAILABLE', 'earlier changes to the group took too long, so this one was not made');
  }
  try {
    return await converge(group, transaction.forward, deadline);
  } catch (error) {
    if (!transaction.hasWritten()) throw error;
    const finished = await recover(group, transaction, error);
    if (!finished) throw error;
    return finished;
  }
}

async function converge(group: GroupClient, plan: NextWrite, deadline: number): Promise<GroupObjects> {
  let writes = 0;
  for (;;) {
    const objects = await group.read();
    const write = plan(objects);
    if (!write) return objects;
    if (writes >= MAX_WRITES) throw contended();
    const held = await write();
    if (held && ++writes <= EXPECTED_WRITES) continue;
    if (Date.now() > deadline) throw contended();
    await sleep(Math.random() * MAX_PAUSE_MS);
  }
}

/** Undoes a failed change. If it turns out to be complete, as when only an answer was lost, returns the objects. */
async function recover(
  group: GroupClient,
  { forward, undo }: Transaction,
  cause: unknown,
): Promise<GroupObjects | undefined> {
  const deadline = Date.now() + UNDO_TIMEOUT_MS;
  const attempt = async () => {
    const objects = await group.read();
    if (isWhole(forward, objects)) return objects;
    await converge(group, undo, deadline);
    return undefined;
  };
  try {
    return await retry(attempt, { when: (error) => failedWith(error, 'UNAVAILABLE'), maxMs: UNDO_TIMEOUT_MS });
  } catch (error) {
    if (!(error instanceof Failure && cause instanceof Failure)) throw error instanceof Failure ? cause : error;
    const advice = `part of the change may have been made, and could not be taken back (${error.message})`;
    throw new Failure(cause.code, `${cause.message}; ${advice}: send it again`, cause.issues);
  }
}

function isWhole(forward: NextWrite, objects: GroupObjects): boolean {
  try {
    return forward(objects) === undefined;
  } catch (error) {
    if (failedWith(error, 'CONFLICT', 'LIMIT_EXCEEDED')) return false;
    throw error;
  }
}

function contended(): Failure {
  return new Failure('CONFLICT', 'something else keeps changing the group, so this change was not made');
}
