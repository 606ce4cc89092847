import { getArgumentValues } from 'graphql';
import type { YogaInitialContext } from 'graphql-yoga';
import { LiveDirective, THROTTLE_MS } from '../../api/live.ts';
import { anonymous, tenantOf } from '../../features/access/caller.ts';
import { noGrant } from '../../features/access/choose-grant.ts';
import type { Session } from '../../features/access/session.ts';
import { digest } from '../../lib/digest.ts';
import { invalid } from '../../lib/errors.ts';
import { Switchable } from '../../lib/switchable.ts';
import type { OperationContext, Plugin } from '../exchange.ts';
import { coercedVariables, type Operation } from '../execution/operation.ts';
import { LiveQuery, type LiveServices } from '../live/live-query.ts';

/** Runs `query @live` and `subscription { live }`. Equal document, variables and permissions share one live query. */
export function useLiveQueries(services: LiveServices): Plugin {
  const queries = new Map<string, LiveQuery>();

  /** The function that starts the stream. Undefined if it is no live query, or if it is answered once. */
  function starterFor({ exchange, session, operation, isStream, params }: OperationContext & YogaInitialContext) {
    if (!operation.live) return undefined;
    const variables = coercedVariables(operation);
    const { throttleMs, allowsStale } = optionsOf(operation.live, variables);
    if (!isStream) return undefined;

    const readsIdentity = operation.fields.some(({ field }) => field.extensions.readsIdentity);
    const join = () => {
      const caller = { ...(readsIdentity ? session.caller : anonymous(session.caller)), allowsStale };
      // Errors point into the document, so its very text must be equal.
      const key = digest(JSON.stringify([params.query, operation.definition.name?.value, variables, caller]));
      const spec = { operation, caller, throttleMs, transport: exchange.client.trace.transport };
      const query = queries.get(key) ?? new LiveQuery(services, spec, () => register(key, undefined));
      register(key, query);
      return query.subscribe(tenantOf(session.caller), params.extensions?.livePatches === true);
    };
    return () => (session.caller.grants ? followingGrants(session, join) : join());
  }

  function register(key: string, query: LiveQuery | undefined): void {
    if (query) queries.set(key, query);
    else queries.delete(key);
    services.metrics.liveQueries.set(queries.size);
  }

  return {
    onExecute({ args, setExecuteFn }) {
      const start = starterFor(args.contextValue);
      if (start) setExecuteFn(start);
    },
    onSubscribe({ args, setSubscribeFn }) {
      const start = starterFor(args.contextValue);
      if (start) setSubscribeFn(start);
    },
  };
}

/** Goes on as another live query whenever the person's grants change, and ends with their last grant. */
function followingGrants<T>(session: Session, join: () => AsyncIterator<T>): AsyncIterableIterator<T> {
  const results = new Switchable(join(), () => stopListening());
  const stopListening = session.onChange(() => {
    if (session.caller.grants?.length) results.switchTo(join());
    else results.fail(noGrant());
  });
  return results;
}

function optionsOf(live: NonNullable<Operation['live']>, variables: Record<string, unknown>) {
  const [definition, node] = 'field' in live ? [live.field, live.node] : [LiveDirective, live];
  const given = getArgumentValues(definition, node, variables);
  const throttleMs = Number(given.throttleMs ?? THROTTLE_MS.default);
  if (throttleMs < 0 || throttleMs > THROTTLE_MS.max)
    throw invalid('throttleMs', `must be from 0 to ${THROTTLE_MS.max}`);
  return { throttleMs, allowsStale: given.allowStale === true };
}
