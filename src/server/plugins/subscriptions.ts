import { type ExecutionResult, type GraphQLSchema, isAbstractType } from 'graphql';
import { anonymous, tenantOf } from '../../features/access/caller.ts';
import { grantsChanged } from '../../features/access/session.ts';
import type { ChangeBatch } from '../../features/resources/changes.ts';
import type { SelectionProbe } from '../../features/resources/selection-watch.ts';
import { resendLater } from '../../features/resources/selection-watch.ts';
import { digest } from '../../lib/digest.ts';
import { reasonOf } from '../../lib/errors.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { mapIterator } from '../../lib/map-iterator.ts';
import { Switchable } from '../../lib/switchable.ts';
import type { OperationContext, Plugin } from '../exchange.ts';
import { type Execution, type Executor, streamQueue } from '../execution/executor.ts';
import { coercedVariables, type Operation, type SelectedField } from '../execution/operation.ts';
import { SharedResults } from '../execution/shared-results.ts';
import type { Metrics } from '../metrics.ts';

interface Services {
  schema: GraphQLSchema;
  executor: Executor;
  fairScheduler: FairScheduler;
  metrics: Metrics;
}

/** A tenant's streams count as behind once one of them has waited this long for its turn. */
const BEHIND_MS = 20;

/** Runs subscriptions. Each batch is executed once for all who ask the same of it with the same permissions. */
export function useSharedSubscriptions(deps: Services): Plugin {
  const { executor, fairScheduler, metrics } = deps;
  const shared = new SharedResults(deps.schema);

  async function subscribe({ exchange, session: { caller }, operation }: OperationContext) {
    const keys = shared.keysFor(operation, coercedVariables(operation), caller);
    const queue = streamQueue(tenantOf(caller));
    // A stream that follows relations says STALE itself while one of them is.
    const allowsStale = followsRelations(operation);
    const anybody = { ...anonymous(caller), tenantId: tenantOf(caller), allowsStale };
    const execution = { operation, caller: anybody, queue, trace: exchange.client.trace };
    const probe = allowsStale ? probeOf(deps, keys.plain, execution) : undefined;

    async function render(rootValue: object): Promise<ExecutionResult> {
      await fairScheduler.start(queue);
      metrics.batchExecutions.inc();
      const { result } = await executor.render({ ...execution, rootValue });
      // Only `resourceChanges` follows relations.
      if (probe && result.errors) resendLater(rootValue as ChangeBatch);
      return result;
    }
    const share = (batch: object) => shared.share(batch, keys, () => render(batch));
    // Others may come to wait for this subscriber's result, and must not have to wait out its tenant's backlog.
    return mapIterator(await executor.subscribe({ ...execution, caller, probe }), (batch) =>
      fairScheduler.backlogMs(queue) > BEHIND_MS ? fairScheduler.start(queue).then(() => share(batch)) : share(batch),
    );
  }

  /** A stream is chosen and shared by the caller's permissions, so it ends when a person's grants change. */
  async function subscribeUntilChange(context: OperationContext) {
    const [{ session }, { caller }] = [context, context.session];
    if (!caller.grants) return subscribe(context);
    const results: Switchable<ExecutionResult> = new Switchable(await subscribe(context), () => stopListening());
    const stopListening = session.onChange(() => results.fail(grantsChanged()));
    if (session.caller !== caller) results.fail(grantsChanged());
    return results;
  }

  return { onSubscribe: ({ args, setSubscribeFn }) => setSubscribeFn(() => subscribeUntilChange(args.contextValue)) };
}

/** Whether its root field follows relations, and it selects any of the objects in the batches. */
function followsRelations({ schema, fields }: Operation): boolean {
  const root = fields.find(({ parent }) => parent === schema.getSubscriptionType());
  if (!root?.field.extensions.followsRelations) return false;
  const isOfBatch = ({ parent }: SelectedField) => parent === root.parent || `${parent}!` === `${root.field.type}`;
  return fields.some((each) => !isOfBatch(each) && takesContext(schema, each));
}

/** The context is a resolver's only way to anything but its own object. */
function takesContext(schema: GraphQLSchema, { parent, field }: SelectedField): boolean {
  const types = isAbstractType(parent) ? schema.getPossibleTypes(parent) : [parent];
  return types.some((type) => (type.getFields()[field.name]?.resolve?.length ?? 0) > 2);
}

function probeOf({ executor, fairScheduler }: Services, key: string, execution: Execution): SelectionProbe {
  return {
    key,
    async run(rootValue, dependencies, tenants) {
      const [queue, tenantId] = fairScheduler.leastBusy(tenants, streamQueue);
      await fairScheduler.start(queue);
      const caller = { ...execution.caller, tenantId, dependencies };
      try {
        const { result, json } = await executor.render({ ...execution, caller, queue, rootValue });
        if (result.errors) dependencies.poll();
        return digest(json);
      } catch (error) {
        // Each subscriber meets the failure when the object is sent.
        return reasonOf(error);
      }
    },
  };
}
