import { randomUUID } from 'node:crypto';
import type postgres from 'postgres';
import { Wakeup } from '../lib/wait.ts';

/** Is given a notification's payload, or nothing after connecting, since notifications may have been missed. */
type OnNotify = (payload?: string) => void;

/** The replica's one connection for LISTEN. The driver reopens it if it is lost. */
export class Listener {
  readonly #channels: [name: string, onNotify: OnNotify][] = [];
  #client: postgres.Sql;

  constructor(private readonly connect: () => postgres.Sql) {
    this.#client = connect();
  }

  async listen(channel: string, onNotify: OnNotify): Promise<void> {
    await this.#client.listen(channel, onNotify, () => onNotify());
    this.#channels.push([channel, onNotify]);
  }

  /** Whether it hears what `sender` notifies. Behind a pooler in transaction mode, LISTEN succeeds and hears nothing. */
  async hears(sender: postgres.Sql, withinMs: number): Promise<boolean> {
    const [channel, arrival] = [`fairlead_${randomUUID()}`, new Wakeup()];
    let isHeard = false;
    const { unlisten } = await this.#client.listen(channel, () => {
      isHeard = true;
      arrival.wake();
    });
    await sender.unsafe(`notify "${channel}"`);
    await arrival.until(() => isHeard, undefined, withinMs);
    await unlisten();
    return isHeard;
  }

  /** Moves to a new connection. The old one may be to a server that is no longer the primary. */
  async reconnect(): Promise<void> {
    await this.close();
    this.#client = this.connect();
    for (const [channel, onNotify] of this.#channels) await this.#client.listen(channel, onNotify, () => onNotify());
  }

  close(): Promise<void> {
    return this.#client.end({ timeout: 0 });
  }
}
