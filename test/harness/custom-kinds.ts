import { onTestFinished } from 'vitest';
import { AGGREGATED_DISCOVERY, type Kube, uniqueName } from '../../lab/kube.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { sleep } from '../../src/lib/wait.ts';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

interface Options {
  group?: string;
  scope?: 'Namespaced' | 'Cluster';
  versions?: string[];
  /** The types of the fields in `spec`, all of them selectable. */
  fields?: Record<string, 'string' | 'integer' | 'boolean'>;
  /** Replaces or adds to what each version has, such as `schema` or `additionalPrinterColumns`. */
  version?: object;
}

/** Installs a CRD until the end of the test, and resolves once discovery has it. Its short name is `KIND-short`. */
export async function installKind(kube: Kube, kind: string, options: Options = {}) {
  const {
    group = `${uniqueName('group')}.example.com`,
    scope = 'Namespaced',
    versions = ['v1'],
    fields = {},
  } = options;
  const singular = kind.toLowerCase();
  const plural = `${singular}s`;
  const definition = `${DEFINITIONS}/${plural}.${group}`;
  const properties = Object.fromEntries(Object.entries(fields).map(([name, type]) => [name, { type }]));
  await kube.post(DEFINITIONS, {
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural, singular, shortNames: [`${singular}-short`] },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
        selectableFields: Object.keys(fields).map((field) => ({ jsonPath: `.spec.${field}` })),
        ...options.version,
      })),
    },
  });
  onTestFinished(() => kube.deleteIfPossible(definition));
  for (const version of versions) while (!(await isDiscovered(kube, group, version, plural))) await sleep(20);

  const apiVersion = `${group}/${versions[0]}`;
  const path = (namespace?: string) => `/apis/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
  return {
    group,
    apiVersion,
    path,
    create: (metadata: { name: string; namespace?: string }, spec = {}, status?: object) =>
      kube.post<KubeObject>(path(metadata.namespace), { apiVersion, kind, metadata, spec, status }),
    uninstall: () => kube.delete(definition),
  };
}

interface Groups {
  items: { metadata: { name: string }; versions: { version: string; resources?: { resource: string }[] }[] }[];
}

async function isDiscovered(kube: Kube, group: string, version: string, plural: string): Promise<boolean> {
  const { items } = await kube.get<Groups>('/apis', AGGREGATED_DISCOVERY);
  const served = items.find(({ metadata }) => metadata.name === group)?.versions.find((it) => it.version === version);
  return served?.resources?.some(({ resource }) => resource === plural) ?? false;
}

/** For `Options.version`: its objects may hold anything. */
export const FREE_FORM = {
  schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
};
