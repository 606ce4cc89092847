import { type GraphQLSchema, getOperationAST } from 'graphql';
import { createYoga, type GraphQLParams, type Plugin as YogaPlugin, type YogaServerInstance } from 'graphql-yoga';
import type { Features } from '../api/builder.ts';
import type { TableChanges } from '../data/table-changes.ts';
import type { Caller } from '../features/access/caller.ts';
import type { Capacity } from '../kube/cache/capacity.ts';
import type { BudgetLimits } from '../lib/budget.ts';
import type { FairScheduler } from '../lib/fair-scheduler.ts';
import type { Log } from '../lib/log.ts';
import { type Client, Exchange, type OperationContext, type Outcome, type Plugin } from './exchange.ts';
import { Executor } from './execution/executor.ts';
import type { Metrics } from './metrics.ts';
import { useAuth } from './plugins/auth.ts';
import { useDocuments } from './plugins/documents.ts';
import { useErrors } from './plugins/errors.ts';
import type { DocumentLimits } from './plugins/limits.ts';
import { useLiveQueries } from './plugins/live.ts';
import { usePersistedQueries } from './plugins/persisted-queries.ts';
import { QueryRunner } from './plugins/queries.ts';
import { admit, type QuotaLimits, Quotas, useQuotas } from './plugins/quotas.ts';
import { report } from './plugins/report.ts';
import { useSharedSubscriptions } from './plugins/subscriptions.ts';
import { type TenantLimits, TenantQuotas } from './plugins/tenant-quotas.ts';

export type OperationLimits = DocumentLimits & BudgetLimits & QuotaLimits & TenantLimits;

export interface PipelineDependencies {
  schema: GraphQLSchema;
  features: Features;
  tableChanges: TableChanges;
  fairScheduler: FairScheduler;
  capacity: Capacity;
  /** Any further Yoga or Envelop plugins. */
  plugins: Plugin[];
  log: Log;
}

/** Yoga and its plugins. Every transport's operations go through them, so auth, limits and error codes cannot differ. */
export class Pipeline {
  readonly #queries: QueryRunner;
  readonly #admit: (caller: Caller, params: object) => Promise<void>;
  readonly #plugins: Plugin[];
  readonly #yoga: YogaServerInstance<Pick<OperationContext, 'exchange'>, object>;
  /** Yoga wants a request for each operation, and one that came over a WebSocket may do whatever a POST may. */
  readonly #post: Request;

  constructor(
    private readonly deps: PipelineDependencies & { metrics: Metrics },
    limits: OperationLimits,
  ) {
    const { fairScheduler, metrics } = deps;
    const [quotas, tenants] = [new Quotas(limits), new TenantQuotas(limits, fairScheduler)];
    this.#admit = (caller, params) => admit(quotas, tenants, caller, params);
    const executor = new Executor(deps, limits);
    this.#queries = new QueryRunner(executor, quotas);
    // Hooks run in this order, so a later plugin replaces or wraps the `execute` and `subscribe` of an earlier one.
    this.#plugins = [
      useAuth(),
      useQuotas(quotas, tenants, metrics),
      usePersistedQueries(),
      useDocuments(deps.schema, limits),
      this.#queries.plugin,
      useSharedSubscriptions({ ...deps, executor }),
      useLiveQueries({ ...deps, executor }),
      useErrors(),
      ...deps.plugins,
    ];
    this.#yoga = this.yoga([{ onParams: ({ setParamsHandler }) => setParamsHandler(this.#handle) }], false);
    this.#post = new this.#yoga.fetchAPI.Request('http://localhost/graphql', { method: 'POST' });
  }

  /** Starts an operation's exchange. Its end is logged and counted. */
  begin(client: Client): Exchange {
    const exchange = new Exchange(client, this.deps.log);
    report(exchange, this.deps.metrics, this.deps.log);
    return exchange;
  }

  /** Counts a request that runs no operation against its caller's rate, and waits for the tenant's turn. */
  async admit(caller: Caller): Promise<void> {
    await this.#admit(caller, {});
  }

  /** A handler for HTTP requests, with that transport's plugins in front. */
  yoga<Extra extends object>(
    first: YogaPlugin<OperationContext & Extra, OperationContext & Extra>[],
    maxRequestBodySize: number | false,
  ) {
    return createYoga<Pick<OperationContext, 'exchange'> & Extra>({
      schema: this.deps.schema,
      plugins: [...first, ...this.#plugins],
      maxRequestBodySize,
      cors: false,
      graphiql: false,
      landingPage: false,
      logging: false,
      maskedErrors: false,
      multipart: false,
      parserAndValidationCache: false,
    });
  }

  /** Runs an operation that came in no HTTP request. It does not fail. */
  async run(params: GraphQLParams, exchange: Exchange): Promise<Outcome> {
    try {
      return (await this.#yoga.getResultForParams({ params, request: this.#post }, { exchange })) ?? {};
    } catch (error) {
      return { errors: exchange.refuse(error) };
    }
  }

  /** What Yoga does with a request's parameters, less the wrapper that it puts around each message of a stream. */
  readonly #handle = async ({
    params,
    request,
    context,
  }: {
    params: GraphQLParams;
    request: Request;
    context: object;
  }): Promise<Outcome> => {
    const { schema, parse, validate, contextFactory, execute, subscribe } = this.#yoga.getEnveloped(
      Object.assign(context, { params, request }),
    );
    const { query, operationName, variables: variableValues } = params;
    const document = parse(query);
    const errors = validate(schema, document);
    if (errors.length > 0) return { errors };
    const run = getOperationAST(document, operationName)?.operation === 'subscription' ? subscribe : execute;
    return run({ schema, document, operationName, variableValues, contextValue: await contextFactory() });
  };

  /** Refuses new queries and mutations, and waits up to `ms` for the running ones. */
  drain(ms: number): Promise<void> {
    return this.#queries.drain(ms);
  }
}
