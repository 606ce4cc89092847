import { createServer, type Socket } from 'node:net';
import type { V1PodSpec } from '@kubernetes/client-node';
import { listenOnLoopback } from '../../lab/ports.ts';
import { Wakeup } from '../../src/lib/wait.ts';

/** One run of a real container, which prints what the test tells it to. */
export interface ScriptedContainer {
  pod: string;
  print(lines: string[]): void;
  /** The container exits with status 0, after printing `unterminated` without a newline. */
  exit(unterminated?: string): void;
}

export type ScriptedContainers = Awaited<ReturnType<typeof startScriptedContainers>>;

/** A loopback server that containers on the lab's node call as they start, and whose answer they print. */
export async function startScriptedContainers(image: string) {
  const sockets = new Set<Socket>();
  const arrivals: ScriptedContainer[] = [];
  const arrived = new Wakeup();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => socket.destroy()));
    socket.once('data', (name) => {
      arrivals.push({
        pod: name.toString().trim(),
        print: (lines) => socket.write(lines.map((line) => `${line}\n`).join('')),
        exit: (unterminated = '') => socket.end(unterminated),
      });
      arrived.wake();
    });
  });
  const port = await listenOnLoopback(server);
  return {
    /** Its shell is process 1, so it ignores SIGTERM and goes on printing while its pod is being deleted. */
    spec: (restartPolicy: 'Always' | 'Never'): V1PodSpec => ({
      restartPolicy,
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 300,
      containers: [{ name: 'main', image, command: ['sh', '-c', `echo $HOSTNAME | nc 10.0.2.2 ${port}`] }],
    }),
    /** The next container to start in a pod whose name begins with `prefix`. */
    async next(prefix: string): Promise<ScriptedContainer> {
      for (;;) {
        const index = arrivals.findIndex(({ pod }) => pod.startsWith(prefix));
        const [container] = index === -1 ? [] : arrivals.splice(index, 1);
        if (container) return container;
        await arrived.wait();
      }
    },
    stop(): void {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
