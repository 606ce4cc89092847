import { type Manifest, withAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { invalid } from '../../lib/errors.ts';
import type { App } from './app.ts';
import { APP_LABEL } from './deploy.ts';

/** The Ingress that sends all of an app's `host` to its port, through one of its shaped Services. */
export function ingressFor({ path, name, host, port }: App, services: Manifest[]): Manifest {
  const backends = services
    .filter(({ metadata }) => metadata.labels?.[APP_LABEL] === name)
    .flatMap((service) => [valueAt(service, ['spec', 'ports']) ?? []].flat().map((entry) => ({ service, entry })));
  const leadsToPort = ({ entry }: { entry: unknown }) =>
    (valueAt(entry, ['targetPort']) ?? valueAt(entry, ['port'])) === port;
  const chosen = backends.length === 1 ? backends[0] : backends.find(leadsToPort);
  if (!chosen) throw invalid(`${path}.host`, `no Service in \`main\` leads to port ${port} of the app's pods`);

  const { namespace, name: serviceName } = chosen.service.metadata;
  const backend = { service: { name: serviceName, port: { number: valueAt(chosen.entry, ['port']) } } };
  const metadata = { name, ...(namespace && { namespace }), labels: { [APP_LABEL]: name } };
  const rules = [{ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }];
  return withAt({ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata }, ['spec'], { rules });
}
