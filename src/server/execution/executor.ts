import { createSourceEventStream, type ExecutionArgs, type ExecutionResult, execute, type GraphQLError } from 'graphql';
import type { Context, Features } from '../../api/builder.ts';
import { recordingFeatures } from '../../api/recording-features.ts';
import type { TableChanges } from '../../data/table-changes.ts';
import { Budget, type BudgetLimits } from '../../lib/budget.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { compareText } from '../../lib/listing.ts';
import type { Log } from '../../lib/log.ts';
import { formatErrors, Rejection, type Trace } from '../errors.ts';
import { Compiler } from './compiler.ts';
import { encodeResult } from './encode.ts';
import { coercedVariables, type Operation } from './operation.ts';

export interface Execution extends Pick<Context, 'caller' | 'requestContext' | 'probe'> {
  operation: Operation;
  /** The scheduler's queue that is charged for its time. */
  queue: string;
  trace: Trace;
  rootValue?: object;
}

export interface Rendered {
  result: ExecutionResult;
  json: Buffer;
  /** What the items of its lists cost. */
  cost: number;
}

/** A cluster that is down gives the same error for every item of a list. */
const MAX_FIELD_ERRORS = 1000;

const ENCODED = new WeakMap<ExecutionResult, Buffer>();

/** A result as JSON. It is encoded once, however many it is sent to. A plugin that changes a result must replace it. */
export function jsonOf(result: ExecutionResult): Buffer {
  const json = ENCODED.get(result) ?? Buffer.from(JSON.stringify(result));
  ENCODED.set(result, json);
  return json;
}

/** The queue for a tenant's streams, so that they and its queries do not wait for each other. */
export function streamQueue(tenant: string): string {
  return `${tenant} streams`;
}

/** Executes an operation once: a query, a mutation, a subscription's batch, or one round of a live query. */
export class Executor {
  readonly #compiler = new Compiler();
  readonly #recording: Features;

  constructor(
    private readonly deps: { features: Features; tableChanges: TableChanges; fairScheduler: FairScheduler; log: Log },
    private readonly limits: BudgetLimits,
  ) {
    this.#recording = recordingFeatures(deps.features, deps.tableChanges);
  }

  /** It throws if none of it could run, or if it is past a limit. */
  async render(execution: Execution): Promise<Rendered> {
    const { data, errors: raw, cost } = await this.#execute(execution);
    if (raw && data === undefined) throw new Rejection(raw);
    const shown = raw?.toSorted(byPlace).slice(0, MAX_FIELD_ERRORS);
    const result = shown
      ? { errors: formatErrors(new Rejection(shown), execution.trace, this.deps.log), data }
      : { data };
    const json = await encodeResult(result, this.limits.maxResultBytes, this.#nextTurn(execution));
    ENCODED.set(result, json);
    return { result, json, cost };
  }

  /** A subscription's batches, each of which is the root value of one execution. */
  async subscribe(execution: Execution): Promise<AsyncIterable<object>> {
    const source = await createSourceEventStream(this.#argumentsFor(execution));
    if (!(Symbol.asyncIterator in source)) throw new Rejection(source.errors ?? []);
    // Every subscription's source gives batches, which are objects.
    return source as AsyncIterable<object>;
  }

  /** Errors are always the interpreter's, so that they cannot depend on whether a document has been compiled. */
  async #execute(execution: Execution): Promise<ExecutionResult & { cost: number }> {
    const { operation, rootValue } = execution;
    const compiled = this.#compiler.compiled(operation);
    if (compiled) {
      coercedVariables(operation);
      const context = this.#contextFor(execution);
      const { data, errors } = await compiled.query(rootValue, context, operation.variables);
      if (context.budget.failure) throw context.budget.failure;
      if (!errors) return { data, cost: context.budget.cost };
    }
    const args = this.#argumentsFor(execution);
    const [result, { budget }] = [await execute(args), args.contextValue];
    if (budget.failure) throw budget.failure;
    if (!result.errors) this.#compiler.noteInterpreted(operation, budget.cost);
    return { ...result, cost: budget.cost };
  }

  #argumentsFor(execution: Execution): ExecutionArgs & { contextValue: Context } {
    const { schema, document, definition, variables: variableValues } = execution.operation;
    const [operationName, contextValue] = [definition.name?.value, this.#contextFor(execution)];
    return { schema, document, operationName, variableValues, contextValue, rootValue: execution.rootValue };
  }

  #contextFor(execution: Execution): Context {
    const { caller, requestContext, probe } = execution;
    // The features are inherited, so that they are not copied for every execution.
    const context: Context = Object.create(caller.dependencies ? this.#recording : this.deps.features);
    const budget = new Budget(this.limits, this.#nextTurn(execution));
    return Object.assign(context, { caller, budget, requestContext, probe });
  }

  #nextTurn({ queue }: Execution): () => Promise<void> {
    return () => this.deps.fairScheduler.resume(queue);
  }
}

/** Errors are raised in whatever order reads end, and equal results must have equal texts. */
function byPlace(a: GraphQLError, b: GraphQLError): number {
  const difference = (a.positions?.[0] ?? 0) - (b.positions?.[0] ?? 0);
  if (difference !== 0) return difference;
  const at = a.path?.findIndex((step, index) => step !== b.path?.[index]) ?? -1;
  const [x, y] = [a.path?.[at], b.path?.[at]];
  return typeof x === 'number' && typeof y === 'number' ? x - y : compareText(`${x}`, `${y}`);
}
