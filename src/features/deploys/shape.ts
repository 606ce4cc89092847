import { isDeepStrictEqual } from 'node:util';
import { titleOf, typeOf } from '../../kube/manifests/manifest.ts';
import { describe, faultAt } from '../../kube/manifests/yaml.ts';
import { valueAt } from '../../kube/objects.ts';
import { invalid } from '../../lib/errors.ts';
import { isDnsLabel } from '../../lib/names.ts';
import { type App, PARTS, type Part } from './app.ts';
import { type DeployName, type Item, isDefinition, isNamespace, type Stage } from './deploy.ts';
import { hookEventsOf, isSkippedHook, splitHooks } from './hooks.ts';
import { referenceKey, referenceTo } from './namespaces.ts';
import { type ItemDraft, shapeApp } from './shape-app.ts';
import { listIn, type PullSource } from './workload.ts';

const MAX_OBJECTS = 1000;
/** Pods read these as they start, so a new pod must not meet the old one. */
const READ_BY_PODS = ['ServiceAccount', 'Secret', 'ConfigMap', 'PersistentVolumeClaim'];

/** All that a deploy applies, in order, and the Helm hooks that it leaves out. */
export function shapeDeploy(
  address: DeployName,
  apps: App[],
  registries: PullSource[],
): { stages: Stage[]; skipped: Item[] } {
  const seen = new Map<string, ItemDraft>();
  const isNew = (draft: ItemDraft) => {
    const { manifest, location } = draft;
    const { namespace } = manifest.metadata;
    if (namespace && !isDnsLabel(namespace)) throw faultAt(location, `${titleOf(manifest)} names no valid namespace`);
    const key = referenceKey(referenceTo(address, manifest));
    const twin = seen.get(key);
    // Two apps may each bring what both need.
    if (twin && isDeepStrictEqual(twin.manifest, manifest)) return false;
    if (twin) throw faultAt(location, `${titleOf(manifest)} is also in ${originOf(twin)}, where it differs`);
    if (seen.set(key, draft).size > MAX_OBJECTS) throw invalid('apps', `a deploy has at most ${MAX_OBJECTS} objects`);
    return true;
  };
  const itemsFrom = (drafts: ItemDraft[]) =>
    drafts
      .filter(isNew)
      .sort((a, b) => rankOf(a) - rankOf(b))
      .map((draft) => itemOf(address, draft));

  const stages = apps.flatMap((written) => {
    const kept = (part: Part) => written[part].filter((each) => !isSkippedHook(each));
    const app = { ...written, pre: kept('pre'), main: kept('main'), post: kept('post') };
    const drafts = app.type ? shapeApp(address, app, app.type, registries) : app;
    return [itemsFrom(drafts.pre), [...itemsFrom(drafts.main), ...itemsFrom(drafts.post)]]
      .flatMap(aroundHooks)
      .filter((items) => items.length > 0)
      .map((items) => ({ app: app.name, items }));
  });
  // A template that has failed prints nothing, and with `prune` that would delete everything.
  if (apps.length > 0 && stages.length === 0) throw invalid('apps', 'their manifests hold no object');
  const skipped = apps.flatMap((app) => PARTS.flatMap((part) => app[part].filter(isSkippedHook)));
  return { stages, skipped: skipped.map((draft) => itemOf(address, draft)) };
}

/** The registries whose pull secrets the items name. */
export function sourcesIn<T extends PullSource>(items: Item[], registries: T[]): T[] {
  const secrets = items.flatMap(({ manifest }) => listIn(manifest, 'imagePullSecrets'));
  const names = new Set(secrets.map((each) => valueAt(each, ['name'])));
  return registries.filter(({ secretName }) => names.has(secretName));
}

/** The stages of items among which there may be Helm hooks. Even a hook needs its namespace and its CRD. */
function aroundHooks(items: Item[]): Item[][] {
  const { pre, others, post } = splitHooks(items);
  const first = pre.length > 0 ? others.filter((item) => rankOf(item) === 0) : [];
  return [[...first, ...pre], others.filter((item) => !first.includes(item)), post];
}

function itemOf({ namespace }: DeployName, draft: ItemDraft): Item {
  const { manifest, runs, location, hasGeneratedName, exportedFrom = namespace } = draft;
  if (hasGeneratedName && !runs && hookEventsOf(draft).length === 0) {
    throw faultAt(
      location,
      'a Job with `generateName` is new in each deploy: give it an app of the type JOB, or a name',
    );
  }
  const warning =
    exportedFrom === namespace ? undefined : `it has a uid, so it goes to "${namespace}" whatever it names`;
  return { manifest, origin: originOf(draft), runs, warning };
}

function originOf({ location, isGenerated }: ItemDraft): string {
  return isGenerated ? location.title : describe(location);
}

function rankOf({ manifest, runs }: Pick<Item, 'manifest' | 'runs'>): number {
  if (isNamespace(manifest) || isDefinition(manifest)) return 0;
  if (READ_BY_PODS.includes(typeOf(manifest))) return 1;
  return runs?.type === 'JOB' ? 3 : 2;
}
