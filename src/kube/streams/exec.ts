import { StringDecoder } from 'node:string_decoder';
import type { WebSocket } from 'ws';
import { Failure } from '../../lib/errors.ts';
import type { Transport } from '../client/client.ts';
import { valueAt } from '../objects.ts';

export interface Command {
  container: string;
  /** The program and its arguments. */
  words: string[];
  stdin?: string;
  timeoutMs: number;
  /** How much of stdout is kept, and as much again of stderr. */
  maxBytes: number;
}

export interface ExecResult {
  /** Absent if the command was not seen to its end. Kubernetes cannot kill it, so it may still be running. */
  exitCode?: number;
  /** The runtime's error, if it could not run the command. It may quote the command. */
  refusal?: string;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  truncated: boolean;
}

export type ExecEnd = Partial<Pick<ExecResult, 'exitCode' | 'refusal' | 'timedOut'>>;

/** Each message starts with the byte of its channel. */
export const CHANNELS = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4, close: 255 };
/** Only v5, from Kubernetes 1.30, can end stdin without ending the connection. */
export const [V5, V4] = ['v5.channel.k8s.io', 'v4.channel.k8s.io'];
/** Output past the limit is dropped so that the exit code can come, but a flood is not worth the gateway's time. */
const MAX_DROPPED_BYTES = 16 * 2 ** 20;
export const PING_MS = 2000;

/** Runs a command through a pod's `exec` subresource at `path`. */
export async function exec(client: Transport, path: string, command: Command): Promise<ExecResult> {
  const { container, words, stdin, maxBytes } = command;
  const query = new URLSearchParams({ container, stdout: 'true', stderr: 'true', stdin: String(stdin !== undefined) });
  for (const word of words) query.append('command', word);
  const socket = await client.socket(path, query, stdin === undefined ? [V5, V4] : [V5]);
  const [stdout, stderr] = [new OutputBuffer(maxBytes), new OutputBuffer(maxBytes)];
  if (stdin !== undefined) {
    socket.send(Buffer.concat([Buffer.of(CHANNELS.stdin), Buffer.from(stdin)]));
    socket.send(Buffer.of(CHANNELS.close, CHANNELS.stdin));
  }
  const ending = await follow(client, socket, command.timeoutMs, stdout, stderr);
  const truncated = stdout.dropped + stderr.dropped > 0;
  return { stdout: stdout.text(), stderr: stderr.text(), timedOut: false, truncated, ...ending };
}

function follow(
  client: Transport,
  socket: WebSocket,
  ms: number,
  stdout: OutputBuffer,
  stderr: OutputBuffer,
): Promise<ExecEnd> {
  const { endpoint } = client;
  const timers: NodeJS.Timeout[] = [];
  return new Promise<ExecEnd>((resolve, reject) => {
    timers.push(
      setTimeout(() => resolve({ timedOut: true }), ms),
      // Load balancers cut a quiet link. An upgraded socket has left the pool, so it is not cut along with that.
      setInterval(() => (client.endpoint === endpoint ? socket.ping() : socket.terminate()), PING_MS),
    );
    socket.on('message', (message: Buffer) => {
      const data = message.subarray(1);
      if (message[0] === CHANNELS.stdout) stdout.add(data);
      else if (message[0] === CHANNELS.stderr) stderr.add(data);
      else if (message[0] === CHANNELS.status && data.length > 0) resolve(endingOf(data.toString()));
      if (stdout.dropped + stderr.dropped > MAX_DROPPED_BYTES) resolve({});
    });
    socket.once('close', () =>
      reject(new Failure('UNAVAILABLE', 'the connection to the pod broke, and the command may still be running')),
    );
    socket.resume();
  }).finally(() => {
    for (const timer of timers) clearTimeout(timer);
    socket.terminate();
  });
}

export function endingOf(text: string): ExecEnd {
  let status: unknown;
  try {
    status = JSON.parse(text);
  } catch {
    return { refusal: 'the answer was not a Status' };
  }
  if (valueAt(status, ['status']) === 'Success') return { exitCode: 0 };
  const exitCode = Number(valueAt(status, ['details', 'causes', '0', 'message']));
  const exited = valueAt(status, ['reason']) === 'NonZeroExitCode' && Number.isInteger(exitCode);
  return exited ? { exitCode } : { refusal: String(valueAt(status, ['message']) ?? 'it gave no reason') };
}

/** Keeps the first bytes of stdout or stderr. */
class OutputBuffer {
  dropped = 0;
  readonly #decoder = new StringDecoder();
  #text = '';
  #room: number;

  constructor(maxBytes: number) {
    this.#room = maxBytes;
  }

  add(data: Buffer): void {
    const kept = data.subarray(0, this.#room);
    this.#text += this.#decoder.write(kept);
    this.#room -= kept.length;
    this.dropped += data.length - kept.length;
  }

  /** A character that the limit has cut in two is left out. */
  text(): string {
    return this.dropped > 0 ? this.#text : this.#text + this.#decoder.end();
  }
}
