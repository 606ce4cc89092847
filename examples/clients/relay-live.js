import Relay from 'relay-runtime';
import query from './relay/__generated__/livePodsQuery.graphql.js';

export function showPods(environment, variables, render) {
  const operation = Relay.createOperationDescriptor(query, variables);
  const next = () => render(environment.lookup(operation.fragment).data.cluster?.pods?.nodes);
  return environment.execute({ operation }).subscribe({ next });
}
