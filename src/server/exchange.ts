import type { ExecutionResult, GraphQLError } from 'graphql';
import type { Plugin as YogaPlugin } from 'graphql-yoga';
import type { Session } from '../features/access/session.ts';
import type { Log } from '../lib/log.ts';
import { formatErrors, type Trace } from './errors.ts';
import type { Operation } from './execution/operation.ts';

/** What a transport tells the pipeline about the client of one operation. */
export interface Client {
  trace: Trace;
  authenticate(): Promise<Session>;
  /** Called once the operation is valid. Throws if its results cannot be carried, and says whether several can. */
  accept(operation: Operation): boolean;
  /** A signal that aborts when the client has gone. Few operations need one. */
  abandoned(): AbortSignal;
}

/** What an operation gives. One result without `data` is a refusal, and as the last of several it is a failure. */
export type Outcome = ExecutionResult | AsyncIterable<ExecutionResult>;

/** What the plugins share. `session` is there from `onParams` on, and the rest once the context has been built. */
export interface OperationContext {
  exchange: Exchange;
  session: Session;
  operation: Operation;
  /** Whether it goes on until it is stopped: a subscription, or a live query whose transport can stream. */
  isStream: boolean;
}

export type Plugin = YogaPlugin<OperationContext, OperationContext>;

type OnEnd = (errors: readonly GraphQLError[] | undefined, wasRefused: boolean) => void;

/** One operation, from its arrival to its last result. A transport makes it, and hands it to the pipeline. */
export class Exchange {
  session: Session | undefined;
  operation: Operation | undefined;
  /** Set once it has been accepted. */
  run: { startedAt: number; isStream: boolean } | undefined;
  #onEnd: OnEnd[] | undefined = [];

  constructor(
    readonly client: Client,
    private readonly log: Log,
  ) {}

  get hasEnded(): boolean {
    return this.#onEnd === undefined;
  }

  /** For a plugin that has something to undo or to report. */
  onEnd(callback: OnEnd): void {
    this.#onEnd?.push(callback);
  }

  /** `errors` are those of its one result. Only the first call counts. */
  end(errors?: readonly GraphQLError[], wasRefused = false): void {
    const callbacks = this.#onEnd ?? [];
    this.#onEnd = undefined;
    for (const callback of callbacks) callback(errors, wasRefused);
  }

  /** Ends it with what was thrown, and gives the errors to send. */
  refuse(thrown: unknown): GraphQLError[] {
    const errors = formatErrors(thrown, this.client.trace, this.log);
    this.end(errors, true);
    return errors;
  }
}

export function isRefusal(result: ExecutionResult): result is { errors: readonly GraphQLError[] } {
  return result.data === undefined && result.errors !== undefined;
}
