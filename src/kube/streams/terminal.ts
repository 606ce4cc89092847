import { on } from 'node:events';
import type { WebSocket } from 'ws';
import { Failure } from '../../lib/errors.ts';
import type { Transport } from '../client/client.ts';
import { CHANNELS, type Command, type ExecEnd, endingOf, PING_MS, V4 } from './exec.ts';

export interface TerminalSize {
  cols: number;
  rows: number;
}

/** The user's side of a terminal. */
export interface TerminalIo {
  /** Keystrokes and sizes. The next is taken only once the last has been sent. */
  input: AsyncIterable<Buffer | TerminalSize> | Iterable<Buffer | TerminalSize>;
  /** A promise says that the user is behind. It resolves once they have caught up, or `signal` aborts. */
  write(bytes: Buffer, signal: AbortSignal): Promise<unknown> | undefined;
}

export type TerminalCommand = Pick<Command, 'container' | 'words'>;

/** Past this many messages of output the socket is not read, which in the end blocks the program that writes them. */
const QUEUED_MESSAGES = 8;
/** A link counts as dead after this many of the cluster's timeouts without a sign of life. */
const SILENT_TIMEOUTS = 3;

/** Runs a command with a TTY through a pod's `exec` subresource at `path`. If `signal` aborts, it throws the reason. */
export async function runTerminal(
  client: Transport,
  path: string,
  { container, words }: TerminalCommand,
  io: TerminalIo,
  signal: AbortSignal,
): Promise<ExecEnd> {
  const query = new URLSearchParams({ container, stdin: 'true', stdout: 'true', tty: 'true' });
  for (const word of words) query.append('command', word);
  signal.throwIfAborted();
  // A terminal never ends its stdin alone, and the API server passes v4 straight on where it would translate v5.
  const socket = await client.socket(path, query, [V4]);
  const hangUp = () => socket.terminate();
  const timer = keepAlive(client, socket);
  signal.addEventListener('abort', hangUp);
  try {
    signal.throwIfAborted();
    const messages: AsyncIterable<Buffer[]> = on(socket, 'message', {
      close: ['close'],
      highWaterMark: QUEUED_MESSAGES,
    });
    socket.resume();
    // Whoever supplies the input also reports its failure.
    sendInput(socket, io.input).catch(hangUp);
    for await (const [message = Buffer.of()] of messages) {
      signal.throwIfAborted();
      if (message.length < 2) continue;
      if (message[0] === CHANNELS.status) return endingOf(message.subarray(1).toString());
      await io.write(message.subarray(1), signal);
    }
    signal.throwIfAborted();
    throw new Failure('UNAVAILABLE', 'the connection to the pod broke');
  } finally {
    signal.removeEventListener('abort', hangUp);
    clearInterval(timer);
    hangUp();
  }
}

async function sendInput(socket: WebSocket, input: TerminalIo['input']): Promise<void> {
  for await (const each of input) {
    const message = Buffer.isBuffer(each)
      ? [Buffer.of(CHANNELS.stdin), each]
      : [Buffer.of(CHANNELS.resize), Buffer.from(JSON.stringify({ Width: each.cols, Height: each.rows }))];
    // What cannot be sent is dropped, since the output then says that the socket has closed.
    await new Promise((sent) => socket.send(Buffer.concat(message), sent));
  }
}

/** Keeps an idle link open, and cuts one that has gone silent or whose cluster has been replaced or removed. */
function keepAlive(client: Transport, socket: WebSocket): NodeJS.Timeout {
  const { endpoint, timeouts } = client;
  let hasBeenHeard = true;
  let heardAt = 0;
  const hear = () => {
    hasBeenHeard = true;
  };
  socket.on('pong', hear).on('message', hear);
  return setInterval(() => {
    if (hasBeenHeard || socket.isPaused) [hasBeenHeard, heardAt] = [false, Date.now()];
    const isSilent = Date.now() - heardAt > SILENT_TIMEOUTS * timeouts.timeoutMs;
    if (isSilent || client.endpoint !== endpoint) socket.terminate();
    // The command may have ended behind the output that waits, and a write would then reset the link and lose that.
    else if (!socket.isPaused) {
      socket.ping();
      // The container runtime closes a stream after four idle hours. A ping does not count, and an empty message does.
      socket.send(Buffer.of());
    }
  }, PING_MS);
}
