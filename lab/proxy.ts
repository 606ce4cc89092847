import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { sleep } from '../src/lib/wait.ts';
import { listenOnLoopback } from './ports.ts';

export interface FaultProxy {
  port: number;
  /** How many connections have been accepted so far, including those that were then reset. */
  readonly connections: number;
  /** How many bytes the target has sent. */
  readonly bytes: number;
  /** Destroys every open connection. */
  cut(): void;
  /** Cuts, and resets new connections. */
  refuse(): void;
  /** Open and new connections stay open but carry nothing, not even the other end's close. */
  silence(): void;
  /** New connections work again. Silenced ones stay dead, as on a real half-open link. */
  heal(): void;
  stop(): Promise<void>;
}

export interface Link {
  roundTripMs: number;
  /** In each direction, for all connections together. */
  bytesPerSecond: number;
}

/** Makes streams that share one direction of a link. */
function slowDirection({ roundTripMs, bytesPerSecond }: Link): () => Transform {
  let freeAt = 0;
  return () => {
    let arrived = Promise.resolve();
    const until = (time: number) => sleep(Math.max(time - performance.now(), 0));
    return new Transform({
      transform(chunk: Buffer, _, done) {
        const sentAt = Math.max(freeAt, performance.now()) + (1000 * chunk.length) / bytesPerSecond;
        freeAt = sentAt;
        arrived = arrived.then(() => until(sentAt + roundTripMs / 2)).then(() => void this.push(chunk));
        void until(sentAt - 10).then(() => done());
      },
      flush: (done) => void arrived.then(() => done()),
    });
  };
}

/** A TCP proxy to a loopback port or a Unix socket's path, with which a test breaks the network. */
export async function startProxy(target: number | string, link?: Link): Promise<FaultProxy> {
  const address = typeof target === 'string' ? { path: target } : { host: '127.0.0.1', port: target };
  const sockets = new Set<Socket>();
  /** Each socket that still carries data, and where to. */
  const peers = new Map<Socket, Socket>();
  let mode: 'forward' | 'refuse' | 'silence' = 'forward';
  let [connections, bytes] = [0, 0];
  const [up, down] = link ? [slowDirection(link), slowDirection(link)] : [];

  function track(socket: Socket): void {
    sockets.add(socket);
    socket.on('error', () => peers.get(socket)?.destroy());
    socket.once('close', () => {
      sockets.delete(socket);
      peers.get(socket)?.destroySoon();
      peers.delete(socket);
    });
  }

  function forward(from: Socket, to: Socket, through?: Transform): void {
    peers.set(from, to);
    (through ? from.pipe(through) : from).pipe(to);
  }

  function cut(): void {
    for (const socket of sockets) socket.destroy();
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    connections++;
    track(client);
    if (mode === 'refuse') client.resetAndDestroy();
    else if (mode === 'silence') client.resume();
    else {
      const upstream = connect({ ...address, allowHalfOpen: true, noDelay: true });
      track(upstream);
      forward(client, upstream, up?.());
      forward(upstream, client, down?.());
      upstream.on('data', ({ length }) => {
        bytes += length;
      });
    }
  });

  return {
    port: await listenOnLoopback(server),
    get connections() {
      return connections;
    },
    get bytes() {
      return bytes;
    },
    cut,
    refuse() {
      mode = 'refuse';
      cut();
    },
    silence() {
      mode = 'silence';
      for (const socket of peers.keys()) socket.unpipe().resume();
      peers.clear();
    },
    heal() {
      mode = 'forward';
    },
    stop() {
      cut();
      return new Promise((resolve) => server.close(() => resolve()));
    },
  };
}
