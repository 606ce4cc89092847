import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { WebSocket } from 'ws';

const MB = 2 ** 20;

/** A server under measurement, in a process of its own. It is observed through Node's inspector and runs no extra code. */
export class MeasuredServer {
  readonly #child: ChildProcess;
  readonly #inspector: WebSocket;
  readonly #replies = new Map<number, (result: unknown) => void>();
  #calls = 0;

  private constructor(
    /** Such as `http://127.0.0.1:4000/graphql`. */
    readonly url: string,
    child: ChildProcess,
    inspector: WebSocket,
  ) {
    this.#child = child;
    this.#inspector = inspector;
    inspector.on('message', (data) => {
      const { id, result } = JSON.parse(data.toString());
      this.#replies.get(id)?.(result);
      this.#replies.delete(id);
    });
  }

  /** Runs `node ARGS`, and resolves once it has printed its URL to standard error. */
  static async start(args: string[], env: Record<string, string> = {}): Promise<MeasuredServer> {
    const child = spawn(process.execPath, ['--inspect=127.0.0.1:0', ...args], {
      env: { PATH: process.env.PATH, NODE_ENV: 'production', ...env },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    child.once('exit', () => process.off('exit', kill));
    let said = '';
    for await (const line of createInterface(child.stderr)) {
      said += `${line}\n`;
      const [inspectorUrl, url] = [/ws:\S+/, /http:\S+\/graphql/].map((pattern) => pattern.exec(said)?.[0]);
      if (!inspectorUrl || !url) continue;
      child.stderr.resume();
      const inspector = new WebSocket(inspectorUrl, { maxPayload: 0 });
      await once(inspector, 'open');
      return new MeasuredServer(url, child, inspector);
    }
    throw new Error(`node ${args.join(' ')} did not start:\n${said}`);
  }

  /** The microseconds of CPU, user and system, that it spends on `work`. With `profile` a CPU profile is saved there. */
  async cpuDuring(work: () => Promise<unknown>, profile?: string): Promise<number> {
    const spent = () => this.#evaluate('process.cpuUsage().user + process.cpuUsage().system');
    if (profile) await this.#call('Profiler.enable').then(() => this.#call('Profiler.start'));
    const before = await spent();
    await work();
    const after = await spent();
    if (profile)
      writeFileSync(profile, JSON.stringify((await this.#call<{ profile: object }>('Profiler.stop')).profile));
    return after - before;
  }

  /** The longest time, in milliseconds, for which its event loop stands still during `work`. */
  async longestStallDuring(work: () => Promise<unknown>): Promise<number> {
    await this.#evaluate(
      `(globalThis.stalls = process.getBuiltinModule('perf_hooks').monitorEventLoopDelay({ resolution: 1 })).enable()`,
    );
    await work();
    return this.#evaluate('(stalls.disable(), stalls.max / 1e6)');
  }

  async rssMb(): Promise<number> {
    return (await this.#evaluate('process.memoryUsage.rss()')) / MB;
  }

  async peakRssMb(): Promise<number> {
    return (await this.#evaluate('process.resourceUsage().maxRSS')) / 1024;
  }

  /** After a full collection. */
  async heapBytes(): Promise<number> {
    await this.#call('HeapProfiler.collectGarbage');
    return this.#evaluate('process.memoryUsage().heapUsed');
  }

  async stop(): Promise<void> {
    this.#inspector.terminate();
    if (this.#child.kill()) await once(this.#child, 'exit');
  }

  async #evaluate(expression: string): Promise<number> {
    return (await this.#call<{ result: { value: number } }>('Runtime.evaluate', { expression })).result.value;
  }

  #call<Result>(method: string, params?: object): Promise<Result> {
    const id = ++this.#calls;
    this.#inspector.send(JSON.stringify({ id, method, params }));
    // The protocol says what each method returns.
    return new Promise((resolve) => this.#replies.set(id, resolve as (result: unknown) => void));
  }
}
