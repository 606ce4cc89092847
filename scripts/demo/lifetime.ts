import { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { reasonOf } from '../../src/lib/errors.ts';

/** Knows all that the demo has started, and ends it, however far the start has got. */
export class Lifetime {
  readonly #interrupt = new AbortController();
  readonly #stops: (() => unknown)[] = [];
  readonly #children = new Set<ChildProcess>();
  /** Aborts at Ctrl-C. */
  readonly signal = this.#interrupt.signal;
  readonly interrupted = once(this.signal, 'abort');

  constructor() {
    // The handlers stay, because npm passes on the signal that a terminal has already sent.
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => this.#interrupt.abort());
    subscribe('child_process', (message) => {
      const child = message instanceof Object && 'process' in message && message.process;
      if (!(child instanceof ChildProcess)) return;
      const forget = () => this.#children.delete(child);
      this.#children.add(child.once('exit', forget).once('error', forget));
    });
  }

  /** Has `end` stop a part that has just started. After Ctrl-C it throws, so that no further step begins. */
  keep<Part extends { stop(): unknown }>(part: Part): Part {
    this.#stops.push(() => part.stop());
    this.signal.throwIfAborted();
    return part;
  }

  /** Stops the parts in reverse order, and then the processes of one that was still starting. */
  async end(): Promise<void> {
    for (let stop = this.#stops.pop(); stop; stop = this.#stops.pop()) {
      try {
        await stop();
      } catch (error) {
        console.error(`fairlead: while stopping: ${reasonOf(error)}`);
      }
    }
    while (this.#children.size > 0) await Promise.allSettled([...this.#children].map(dismiss));
  }
}

/**
 * A shell here supervises a server or cleans up a workspace, and acts when its input closes. A runner of OpenTofu is
 * killed with its process group. Other children are downloads and such.
 */
function dismiss(child: ChildProcess): Promise<unknown> {
  if (child.spawnfile === '/bin/sh') child.stdin?.destroy();
  else if (child.pid && child.spawnargs.at(-1)?.endsWith('runner.cjs')) process.kill(-child.pid, 'SIGKILL');
  else child.kill('SIGKILL');
  child.ref();
  return once(child, 'exit');
}
