import { randomUUID } from 'node:crypto';
import type postgres from 'postgres';
import { Wakeup } from '../lib/wait.ts';

/** Is given a notification's payload, or nothing after connecting, since notifications may have been missed. */
type OnNotify = (payload?: string) => void;

/** This many pings in a row without an echo show that the connection is dead, though it looks open. */
const MAX_UNHEARD = 4;

/** The replica's one connection for LISTEN. The driver reopens it if it closes, and `ping` if it goes silent. */
export class Listener {
  readonly #channels: [name: string, onNotify: OnNotify][] = [];
  readonly #pingChannel = `fairlead_${randomUUID()}`;
  readonly #echo = new Wakeup();
  #unheard = 0;
  /** False while some channels have yet to be listened to again. */
  #isWhole = true;
  #isClosed = false;
  #client: postgres.Sql;

  constructor(private readonly connect: () => postgres.Sql) {
    this.#client = connect();
  }

  /** Fails unless it hears what `sender` notifies. */
  async start(sender: postgres.Sql, withinMs: number): Promise<void> {
    await this.listen(this.#pingChannel, (payload) => {
      if (payload !== undefined) this.#unheard = 0;
      this.#echo.wake();
    });
    await this.ping(sender);
    if (!(await this.#echo.until(() => this.#unheard === 0, undefined, withinMs)))
      throw new Error('LISTEN hears nothing, as behind a pooler in transaction mode: use session mode, or no pooler');
  }

  async listen(channel: string, onNotify: OnNotify): Promise<void> {
    await this.#client.listen(channel, onNotify, () => onNotify());
    this.#channels.push([channel, onNotify]);
  }

  /** Has `sender` notify it, after reconnecting if the last pings were not heard. */
  async ping(sender: postgres.Sql): Promise<void> {
    if (this.#unheard >= MAX_UNHEARD || !this.#isWhole) await this.reconnect();
    this.#unheard++;
    await sender`select pg_notify(${this.#pingChannel}, 'ping')`;
  }

  /** Moves to a new connection. The old one may be dead, or lead to a server that is no longer the primary. */
  async reconnect(): Promise<void> {
    this.#isWhole = false;
    await this.#client.end({ timeout: 0 });
    if (this.#isClosed) return;
    this.#client = this.connect();
    for (const [channel, onNotify] of this.#channels) await this.#client.listen(channel, onNotify, () => onNotify());
    [this.#isWhole, this.#unheard] = [true, 0];
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#client.end({ timeout: 0 });
  }
}
