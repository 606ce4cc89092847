import type { ExecutionResult, GraphQLError } from 'graphql';
import { type GraphQLParams, isAsyncIterable } from 'graphql-yoga';
import { authoritiesOf } from '../../features/access/caller.ts';
import { hasRank, REQUIREMENTS } from '../../features/access/requirements.ts';
import type { Session } from '../../features/access/session.ts';
import { Failure } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import { formatErrors, type Trace } from '../errors.ts';
import type { Pipeline } from '../pipeline.ts';

const REMEDIES = {
  query: 'send a query with the tool `query`',
  mutation: 'a mutation takes the tool `mutate`, which only a caller who may send one is offered',
  subscription: 'no tool streams, so ask with a query',
};

/** The caller of one MCP request. Its tools reach clusters and the database only by the operations that it runs. */
export class McpCaller {
  constructor(
    private readonly deps: { pipeline: Pipeline; log: Log },
    private readonly session: Session,
    private readonly trace: Trace,
    private readonly abandoned: AbortSignal,
  ) {}

  /** The names of the mutations that the caller's role and `mutations` allow somewhere. */
  get mutations(): string[] {
    const { caller } = this.session;
    return Object.entries(REQUIREMENTS)
      .filter(([, { rank }]) => authoritiesOf(caller).some((authority) => hasRank(authority, rank)))
      .map(([name]) => name)
      .filter((name) => caller.mutations?.includes(name) ?? true);
  }

  /** Runs an operation in the pipeline, unless it is of another type. A live query gives one result. */
  async run<Data>(type: 'query' | 'mutation', params: GraphQLParams): Promise<ExecutionResult<Data>> {
    const { pipeline } = this.deps;
    const exchange = pipeline.begin({
      trace: this.trace,
      authenticate: async () => this.session,
      accept({ definition: { operation } }) {
        if (operation === type) return false;
        throw new Failure('INVALID_INPUT', `this tool runs only a ${type}: ${REMEDIES[operation]}`);
      },
      abandoned: () => this.abandoned,
    });
    const outcome = await pipeline.run(params, exchange);
    if (isAsyncIterable(outcome)) throw new Error('a plugin gave a stream for an operation that has one result');
    // Whoever wrote the document knows the shape of its data.
    return outcome as ExecutionResult<Data>;
  }

  /** For a request that runs no operation, and must count against the caller's limits all the same. */
  admit(): Promise<void> {
    return this.deps.pipeline.admit(this.session.caller);
  }

  /** The errors that the caller may be shown for something that a tool has thrown. */
  errorsFor(thrown: unknown): GraphQLError[] {
    return formatErrors(thrown, this.trace, this.deps.log);
  }
}
