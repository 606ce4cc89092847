import type { V1Service } from '@kubernetes/client-node';
import { type KubeObject, type Stored, valueAt } from '../../kube/objects.ts';
import { conditionsIn, conditionsOf, explain, isOutdated, listAt } from './conditions.ts';
import { degraded, HEALTHY, type Health, progressing, UNOBSERVED } from './health-state.ts';
import { meaningOf } from './status-words.ts';

/** The Gateway API's conditions that must not be False. */
const REQUIRED = ['Accepted', 'Programmed', 'ResolvedRefs'];

/** The reasons for which one of those is False while a controller is still at work. */
const isWaiting = (reason: string) => reason === 'AddressNotAssigned' || meaningOf(reason) === 'work';

/** Only a LoadBalancer waits for anything. */
export function serviceHealth(service: Stored<V1Service>): Health | undefined {
  if (service.spec?.type !== 'LoadBalancer') return undefined;
  const fault = conditionsOf(service).find(({ type, status }) => status === 'True' && meaningOf(type) === 'fault');
  if (fault) return degraded(explain(fault));
  return service.status?.loadBalancer?.ingress?.length ? HEALTHY : progressing('its load balancer has no address yet');
}

/** Also true of other groups' policies, which take their status from the Gateway API. */
export function followsGatewayApi(object: KubeObject): boolean {
  return (
    object.apiVersion.startsWith('gateway.networking.k8s.io/') ||
    Array.isArray(valueAt(object, ['status', 'ancestors']))
  );
}

/** A Gateway reports for itself and for each listener, a route for each parent, and a policy for each ancestor. */
export function gatewayApiHealth(object: KubeObject): Health | undefined {
  if (object.kind === 'ReferenceGrant') return undefined;
  const status = valueAt(object, ['status']);
  const parts = ['listeners', 'parents', 'ancestors'].flatMap((field) => listAt(status, field));
  const all = [status, ...parts].flatMap(conditionsIn).filter(({ type }) => REQUIRED.includes(type));
  if (all.length === 0) return progressing('no controller has accepted it yet');
  // A controller that no longer serves a parent may leave its entry behind.
  const current = all.filter(({ observedGeneration }) => !isOutdated(object, observedGeneration));
  if (current.length === 0) return UNOBSERVED;
  const unmet = current.filter((each) => each.status !== 'True');
  const fault = unmet.find(({ status, reason = '' }) => status === 'False' && !isWaiting(reason));
  if (fault) return degraded(explain(fault));
  if (unmet[0]) return progressing(explain(unmet[0]));
  const isUnprogrammed = object.kind === 'Gateway' && !current.some(({ type }) => type === 'Programmed');
  return isUnprogrammed ? progressing('it is not programmed yet') : HEALTHY;
}
