import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import type { Client } from './client.ts';

/** The path that `terminalOpen` gives, in the cluster `lab`. */
export async function ticketFor(client: Client, input: object): Promise<string> {
  return (await client.mutate<{ path: string }>('terminalOpen', { cluster: 'lab', ...input }, 'path')).path;
}

/** A terminal's WebSocket, by hand. It is closed when the test ends. */
export class TestTerminal {
  /** The close code, with what the last text frame held. */
  readonly ended: Promise<{ close: number; exitCode?: number; error?: { code: string; message: string } }>;
  readonly #chunks: Buffer[] = [];

  private constructor(readonly ws: WebSocket) {
    let end = {};
    ws.on('message', (data: Buffer, isBinary) => {
      if (isBinary) this.#chunks.push(data);
      else end = JSON.parse(data.toString());
    });
    this.ended = once(ws, 'close').then(([close]) => ({ close, ...end }));
  }

  static async connect(gateway: { url: string }, path: string): Promise<TestTerminal> {
    const terminal = new TestTerminal(new WebSocket(new URL(path, gateway.url.replace('http', 'ws'))));
    onTestFinished(() => terminal.ws.terminate());
    await once(terminal.ws, 'open');
    return terminal;
  }

  static async open(client: Client, input: object): Promise<TestTerminal> {
    return TestTerminal.connect(client, await ticketFor(client, input));
  }

  get bytes(): Buffer {
    return Buffer.concat(this.#chunks);
  }

  readonly output = (): string => this.bytes.toString();

  type(keys: string | Buffer): void {
    this.ws.send(Buffer.from(keys));
  }
}
