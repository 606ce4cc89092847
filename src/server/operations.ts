import {
  createSourceEventStream,
  type ExecutionArgs,
  type ExecutionResult,
  execute,
  type GraphQLError,
  getVariableValues,
} from 'graphql';
import type { Context, Features, RequestContext } from '../api/builder.ts';
import { schema } from '../api/schema.ts';
import { anonymous, type Caller, tenantOf } from '../features/access/caller.ts';
import type { Session } from '../features/access/sessions.ts';
import { Budget, type BudgetLimits } from '../lib/budget.ts';
import { Failure } from '../lib/errors.ts';
import type { FairScheduler } from '../lib/fair-scheduler.ts';
import type { Log } from '../lib/log.ts';
import { Wakeup } from '../lib/wait.ts';
import type { Metrics } from './metrics.ts';
import { Documents, MAX_ERRORS, type Operation, type Params } from './plugins/documents.ts';
import { encodeResult } from './plugins/encode.ts';
import { codeOf, formatErrors, Rejection, type Trace } from './plugins/errors.ts';
import type { DocumentLimits } from './plugins/limits.ts';
import { type QuotaLimits, Quotas } from './plugins/quotas.ts';
import { SessionRequestContext } from './plugins/request-context.ts';
import { type Rendered, SharedResults } from './plugins/shared-results.ts';
import { type TenantLimits, TenantQuotas } from './plugins/tenant-quotas.ts';

export type OperationLimits = DocumentLimits & BudgetLimits & QuotaLimits & TenantLimits;

/** A cluster that is down gives the same error for every item of a list. */
const MAX_FIELD_ERRORS = 1000;
/** A tenant's streams count as behind once one of them has waited this long for its turn. */
const BEHIND_MS = 20;

/** Receives one operation's results. They are bytes, so that a result which many subscribers share is encoded once. */
export interface ResultSink {
  /** A promise says that the client is behind, and resolves once it has caught up. */
  send(json: Buffer): Promise<unknown> | undefined;
  /** Aborts when nothing more is wanted. */
  signal: AbortSignal;
}

export function jsonOf(result: ExecutionResult): Buffer {
  return Buffer.from(JSON.stringify(result));
}

type Execution = ExecutionArgs & { contextValue: Context; nextTurn(): Promise<void> };

/** Runs operations for every transport, so that auth, limits and error codes cannot differ between them. */
export class Operations {
  readonly #quotas: Quotas;
  readonly #tenants: TenantQuotas;
  readonly #documents: Documents;
  readonly #shared = new SharedResults(schema);
  readonly #finished = new Wakeup();
  #running = 0;
  #draining = false;

  constructor(
    private readonly features: Features,
    private readonly limits: OperationLimits,
    private readonly scheduler: FairScheduler,
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {
    this.#quotas = new Quotas(limits);
    this.#tenants = new TenantQuotas(limits, scheduler);
    this.#documents = new Documents(schema, limits);
  }

  /** Each operation comes through here once, valid or not, to count against its key's rate and to wait for its turn. */
  async prepare(params: Params, session: Session): Promise<Operation> {
    this.#quotas.countOperation(session.caller);
    await this.#tenants.firstTurn(session.caller, params);
    if (session.failure) throw session.failure;
    return this.#documents.prepare(params);
  }

  /** Runs a query or mutation. It throws, as `prepare` does, if none of it could run. */
  async execute(operation: Operation, session: Session, trace: Trace, abandoned: () => AbortSignal): Promise<Rendered> {
    if (this.#draining) throw new Failure('UNAVAILABLE', 'the gateway is stopping: send the operation again');
    const [{ caller }, startedAt] = [session, performance.now()];
    const request = new SessionRequestContext(session, this.#quotas, abandoned);
    this.#running++;
    try {
      const result = await this.#render(this.#argumentsFor(operation, caller, tenantOf(caller), request), trace);
      this.#report(trace, { operation, caller, startedAt }, result.errors);
      return result;
    } finally {
      this.#running--;
      this.#finished.wake();
    }
  }

  /** Sends an operation's results until there are no more or the sink's signal aborts. A failure is thrown. */
  async deliver(operation: Operation, session: Session, trace: Trace, sink: ResultSink): Promise<void> {
    if (operation.definition.operation !== 'subscription') {
      const result = await this.execute(operation, session, trace, () => sink.signal);
      if (!sink.signal.aborted) await sink.send(result.json);
      return;
    }
    const [{ caller }, startedAt] = [session, performance.now()];
    const uncount = this.#quotas.countSubscription(caller);
    this.metrics.subscriptions.inc({ transport: trace.transport });
    try {
      const release = this.#tenants.holdSubscription(caller, operation);
      await this.#stream(operation, caller, trace, sink).finally(release);
      this.#report(trace, { operation, caller, startedAt }, undefined);
    } finally {
      uncount();
      this.metrics.subscriptions.dec({ transport: trace.transport });
    }
  }

  /** Turns what `prepare`, `execute` or `deliver` threw into the errors to send, and logs the outcome. */
  refuse(thrown: unknown, trace: Trace): GraphQLError[] {
    const errors = formatErrors(thrown, trace, this.log);
    this.#report(trace, undefined, errors);
    return errors;
  }

  /** Refuses new queries and mutations, and waits up to `ms` for the running ones. */
  async drain(ms: number): Promise<void> {
    this.#draining = true;
    await this.#finished.until(() => this.#running === 0, undefined, ms);
    this.#shared.close();
  }

  async #render({ nextTurn, ...args }: Execution, trace: Trace): Promise<Rendered> {
    const { data, errors: raw } = await execute(args);
    if (args.contextValue.budget.failure) throw args.contextValue.budget.failure;
    if (raw && data === undefined) throw new Rejection(raw);
    const errors = raw && formatErrors(new Rejection(raw.slice(0, MAX_FIELD_ERRORS)), trace, this.log);
    return { errors, data, json: await encodeResult({ errors, data }, this.limits.maxResultBytes, nextTurn) };
  }

  async #stream(operation: Operation, caller: Caller, trace: Trace, { send, signal }: ResultSink): Promise<void> {
    const declared = operation.definition.variableDefinitions ?? [];
    const values = getVariableValues(schema, declared, operation.variables, { maxErrors: MAX_ERRORS });
    if (values.errors) throw new Rejection(values.errors);
    const keys = this.#shared.keysFor(operation, values.coerced, caller);
    // A queue of their own, so that a tenant's queries and its streams do not wait for each other.
    const queue = `${tenantOf(caller)} streams`;
    const render = async (rootValue: object) => {
      await this.scheduler.start(queue);
      this.metrics.batchExecutions.inc();
      const anybody = { ...anonymous(caller), tenantId: tenantOf(caller) };
      return this.#render({ ...this.#argumentsFor(operation, anybody, queue), rootValue }, trace);
    };
    const source = await createSourceEventStream(this.#argumentsFor(operation, caller, queue));
    if (!(Symbol.asyncIterator in source)) throw new Rejection(source.errors ?? []);

    // Every subscription's source gives batches, which are objects.
    const batches = source[Symbol.asyncIterator]() as AsyncIterator<object>;
    // `signal.aborted` is a slow getter, and this is asked twice for every message to every subscriber.
    let stopped = signal.aborted;
    const stop = () => {
      stopped = true;
      void batches.return?.();
    };
    signal.addEventListener('abort', stop);
    try {
      while (!stopped) {
        const { done, value: batch } = await batches.next();
        if (done) return;
        // Others may come to wait for this subscriber's result, and must not have to wait out its tenant's backlog.
        if (this.scheduler.backlogMs(queue) > BEHIND_MS) await this.scheduler.start(queue);
        if (stopped) return;
        const json = await this.#shared.share(batch, keys, () => render(batch));
        if (!stopped) await send(json);
      }
    } finally {
      signal.removeEventListener('abort', stop);
      stop();
    }
  }

  /** `queue` is the scheduler's queue that is charged for the execution's time. */
  #argumentsFor(
    { document, definition, variables }: Operation,
    caller: Caller,
    queue: string,
    request?: RequestContext,
  ): Execution {
    const nextTurn = () => this.scheduler.resume(queue);
    // The features are inherited, so that they are not copied for every execution.
    const contextValue: Context = Object.assign(Object.create(this.features), {
      caller,
      budget: new Budget(this.limits, nextTurn),
      request,
    });
    const operationName = definition.name?.value;
    return { schema, document, operationName, variableValues: variables, contextValue, nextTurn };
  }

  #report(
    trace: Trace,
    run: { operation: Operation; caller: Caller; startedAt: number } | undefined,
    errors: readonly GraphQLError[] | undefined,
  ): void {
    const code = errors?.[0] ? codeOf(errors[0]) : 'OK';
    const type = run?.operation.definition.operation;
    const ms = run && performance.now() - run.startedAt;
    this.metrics.noteOperation(trace.transport, code, type, ms);
    const name = run?.operation.definition.name?.value.slice(0, 100);
    this.log.info({ ...trace, type, name, caller: run?.caller.id, code, ms: ms && Math.round(ms) }, 'operation');
  }
}
