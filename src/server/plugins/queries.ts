import type { ExecutionResult } from 'graphql';
import { tenantOf } from '../../features/access/caller.ts';
import { Failure } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { OperationContext, Plugin } from '../exchange.ts';
import type { Executor } from '../execution/executor.ts';
import type { Quotas } from './quotas.ts';
import { SessionRequestContext } from './request-context.ts';

/** Runs queries and mutations, and lets them finish when the gateway stops. */
export class QueryRunner {
  readonly plugin: Plugin = {
    onExecute: ({ args, setExecuteFn }) => setExecuteFn(() => this.#run(args.contextValue)),
  };
  readonly #finished = new Wakeup();
  #running = 0;
  #isDraining = false;

  constructor(
    private readonly executor: Executor,
    private readonly quotas: Quotas,
  ) {}

  /** Refuses new ones, and waits up to `ms` for those that are running. */
  async drain(ms: number): Promise<void> {
    this.#isDraining = true;
    await this.#finished.until(() => this.#running === 0, undefined, ms);
  }

  async #run({ exchange: { client }, session, operation }: OperationContext): Promise<ExecutionResult> {
    if (this.#isDraining) throw new Failure('UNAVAILABLE', 'the gateway is stopping: send the operation again');
    const [{ caller }, { trace }] = [session, client];
    const requestContext = new SessionRequestContext(session, this.quotas, () => client.abandoned());
    this.#running++;
    try {
      return (await this.executor.render({ operation, caller, requestContext, queue: tenantOf(caller), trace })).result;
    } finally {
      this.#running--;
      this.#finished.wake();
    }
  }
}
