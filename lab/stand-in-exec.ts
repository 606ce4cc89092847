import type { WebSocket } from 'ws';

const CHANNELS = { stdin: 0, stdout: 1, status: 3, resize: 4 };

/** A command that has been asked for over `v4.channel.k8s.io`. Nothing runs: a test plays the program. */
export class StandInExec {
  readonly command: string[];
  readonly hasTty: boolean;
  /** Each as `WIDTHxHEIGHT`. */
  readonly sizes: string[] = [];
  /** Messages with nothing in them, which keep a real runtime's idle timeout away. */
  emptyMessages = 0;
  readonly #typed: Buffer[] = [];

  constructor(
    readonly socket: WebSocket,
    query: URLSearchParams,
  ) {
    this.command = query.getAll('command');
    this.hasTty = query.get('tty') === '1';
    socket.on('error', () => socket.terminate());
    socket.on('message', (message: Buffer) => {
      if (message.length === 0) this.emptyMessages++;
      else if (message[0] === CHANNELS.stdin) this.#typed.push(message.subarray(1));
      else if (message[0] === CHANNELS.resize) {
        const { Width, Height } = JSON.parse(message.subarray(1).toString());
        this.sizes.push(`${Width}x${Height}`);
      }
    });
    // A runtime begins with this, to say that the stream is ready.
    void this.print('');
  }

  /** All that has been typed. */
  get input(): Buffer {
    return Buffer.concat(this.#typed);
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  /** Resolves once the network has taken it, as a write to a TTY does. */
  print(output: string | Buffer): Promise<unknown> {
    const message = Buffer.concat([Buffer.of(CHANNELS.stdout), Buffer.from(output)]);
    return new Promise((sent) => this.socket.send(message, sent));
  }

  exit(code: number): void {
    const details = { causes: [{ reason: 'ExitCode', message: String(code) }] };
    this.#end(code === 0 ? { status: 'Success' } : { status: 'Failure', reason: 'NonZeroExitCode', details });
  }

  /** As a runtime does that cannot start the command. */
  refuse(message: string): void {
    this.#end({ status: 'Failure', reason: 'InternalError', message });
  }

  #end(status: object): void {
    this.socket.send(Buffer.concat([Buffer.of(CHANNELS.status), Buffer.from(JSON.stringify(status))]));
    this.socket.close();
  }
}
