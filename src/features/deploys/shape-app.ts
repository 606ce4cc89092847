import { z } from 'zod';
import { type Manifest, mergedAt, typeOf, withAt } from '../../kube/manifests/manifest.ts';
import { type ParsedManifest, textMap } from '../../kube/manifests/read-manifests.ts';
import { faultAt } from '../../kube/manifests/yaml.ts';
import { valueAt } from '../../kube/objects.ts';
import { DEPLOY_LABEL } from '../writes/deploy-labels.ts';
import type { App, Part } from './app.ts';
import { APP_LABEL, type DeployName, type Item, isAutoscaler, isJob } from './deploy.ts';
import { ingressFor } from './ingress.ts';
import {
  defaultWorkload,
  listIn,
  type PullSource,
  shapeWorkload,
  sourcesOf,
  specOf,
  withPullSecrets,
} from './workload.ts';

/** An item before it is ordered. A generated one has no text, so only the title of its location means anything. */
export type ItemDraft = ParsedManifest & Pick<Item, 'runs'> & { isGenerated?: boolean };
type AppDrafts = Record<Part, ItemDraft[]>;

const SERVING = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];
const serviceSchema = z.looseObject({ selector: textMap, ports: z.array(z.looseObject({})).optional() });

/** The objects of an app that has a type: its manifests with its fields set into them, and what they lack. */
export function shapeApp(
  address: DeployName,
  app: App,
  type: NonNullable<App['type']>,
  registries: PullSource[],
): AppDrafts {
  const location = { path: app.path, title: `app "${app.name}"`, document: 1, line: 1 };
  const generated = (manifest: Manifest): ItemDraft => ({ manifest, location, isGenerated: true });
  const candidates = app.main.filter(({ manifest }) =>
    type === 'JOB' ? isJob(manifest) : SERVING.includes(typeOf(manifest)),
  );
  if (type === 'JOB' && candidates[1])
    throw faultAt(candidates[1].location, 'a JOB has one Job: give each its own app');
  const own = candidates.find(({ manifest }) => manifest.metadata.name === app.name) ?? candidates[0];
  const chosen = own ?? generated(defaultWorkload(app));
  const identity = { [DEPLOY_LABEL]: address.name, [APP_LABEL]: app.name };
  const workload = withPullSecrets(shapeWorkload(app, chosen, identity), app.pullSecrets);
  const named = listIn(chosen.manifest, 'imagePullSecrets').map((each) => valueAt(each, ['name']));
  const buildSecrets = app.pullSecrets.filter((name) => !named.includes(name));

  const main: ItemDraft[] = own ? [...app.main] : [chosen, ...app.main];
  if (app.port && !app.main.some(isService)) {
    const { namespace } = workload.metadata;
    main.push(
      generated({ apiVersion: 'v1', kind: 'Service', metadata: { name: app.name, ...(namespace && { namespace }) } }),
    );
  }
  const shape = (draft: ItemDraft, part: Part): Manifest | undefined => {
    if (draft === chosen) return workload;
    if (type === 'JOB' || part === 'pre') return draft.manifest;
    if (isAutoscaler(draft.manifest)) return withScaleTarget(draft.manifest, workload, candidates);
    return part === 'main' && isService(draft) ? shapeService(app, draft, workload) : draft.manifest;
  };
  const finish = (part: Part, drafts: ItemDraft[]) =>
    drafts.flatMap((draft): ItemDraft[] => {
      const manifest = shape(draft, part);
      if (!manifest) return [];
      const secrets = sourcesOf(manifest, registries).map(({ secretName }) => secretName);
      const runs = draft === chosen ? { type, envGroups: app.envGroups, isGenerated: !own, buildSecrets } : undefined;
      return [{ ...draft, manifest: withPullSecrets(manifest, secrets), runs }];
    });
  const shaped = finish('main', main);
  if (app.host)
    shaped.push(
      generated(
        ingressFor(
          app,
          shaped.filter(isService).map(({ manifest }) => manifest),
        ),
      ),
    );
  return { pre: finish('pre', app.pre), main: shaped, post: finish('post', app.post) };
}

function isService({ manifest }: ParsedManifest): boolean {
  return typeOf(manifest) === 'Service';
}

/** Points a Service at the app's pods and port. Undefined for a Service that would have no port. */
function shapeService({ port }: App, service: ParsedManifest, workload: Manifest): Manifest | undefined {
  const { selector = {}, ports = [], ...spec } = specOf(serviceSchema, service);
  if (spec.type === 'ExternalName') return service.manifest;
  if (!port && ports.length === 0 && spec.clusterIP !== 'None') return undefined;
  const podLabel = (key: string) => valueAt(workload, ['spec', 'template', 'metadata', 'labels', key]);
  const identity = { [DEPLOY_LABEL]: podLabel(DEPLOY_LABEL), [APP_LABEL]: podLabel(APP_LABEL) };
  const isTheApps = Object.entries(selector).every(([key, value]) => podLabel(key) === value);
  if (!isTheApps) return service.manifest;
  const shaped = {
    ...spec,
    selector: Object.keys(selector).length > 0 ? selector : identity,
    ports: port && ports.length <= 1 ? [{ port, targetPort: port, ...ports[0] }] : ports,
  };
  const labelled = mergedAt(service.manifest, ['metadata', 'labels'], { [APP_LABEL]: identity[APP_LABEL] });
  return withAt(labelled, ['spec'], shaped);
}

/** Points an autoscaler at the app's workload, unless it names another of the app's workloads. */
function withScaleTarget(
  autoscaler: Manifest,
  { apiVersion, kind, metadata: { name } }: Manifest,
  workloads: ParsedManifest[],
): Manifest {
  const path = ['spec', 'scaleTargetRef'];
  const target = valueAt(autoscaler, [...path, 'name']);
  const meansAnother = target !== name && workloads.some(({ manifest }) => manifest.metadata.name === target);
  return meansAnother ? autoscaler : withAt(autoscaler, path, { apiVersion, kind, name });
}
