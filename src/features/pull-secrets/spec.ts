import type { PolicySpec } from '../../db/tables/pull-secrets.ts';
import { checkSelectorSize, parseLabelSelector } from '../../kube/label-selector.ts';
import { objectKey } from '../../kube/objects.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { checkNamespace, isDnsSubdomain } from '../../lib/names.ts';

export type SpecInput = Partial<PolicySpec> & { secretName: string; registries?: string[] };

const MAX_SOURCES = 100;
const MAX_SELECTORS = 100;
/** A quarter of what the API server allows a Secret's annotations, which leaves room for other people's. */
const MAX_MAP_BYTES = 65_536;
const WORD = /^[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?$/;

/** Refuses what the cluster would, so that a slip is an error at once and not a policy that fails later. */
export function readSpec(input: SpecInput): PolicySpec {
  const { registries = [], sourceSecrets = [], podSelectors = [], podNamespaces = null } = input;
  const sources = registries.length + sourceSecrets.length;
  if (sources === 0) throw invalid('registries', 'give at least one of these or of `sourceSecrets`');
  if (sources > MAX_SOURCES) throw new Failure('LIMIT_EXCEEDED', `a policy has at most ${MAX_SOURCES} sources`);
  if (podNamespaces !== null) {
    if (podSelectors.length === 0) throw invalid('podNamespaces', 'it only confines `podSelectors`: give those too');
    checkSelector(podNamespaces, 'podNamespaces');
  }
  const secrets = sourceSecrets.map(({ namespace, name }, index) => ({
    namespace: checkNamespace(`sourceSecrets.${index}.namespace`, namespace),
    name: checkSecretName(`sourceSecrets.${index}.name`, name),
  }));
  return {
    secretName: checkSecretName('secretName', input.secretName),
    sourceSecrets: [...new Map(secrets.map((each) => [objectKey(each.namespace, each.name), each])).values()],
    namespaces: [...new Set(input.namespaces?.map((name, index) => checkNamespace(`namespaces.${index}`, name)))],
    namespaceSelectors: checkSelectors('namespaceSelectors', input.namespaceSelectors),
    namespaceAnnotations: checkMap('namespaceAnnotations', input.namespaceAnnotations),
    podSelectors: checkSelectors('podSelectors', podSelectors),
    podNamespaces,
    labels: checkMap('labels', input.labels),
    annotations: checkMap('annotations', input.annotations),
  };
}

function checkSecretName(path: string, name: string): string {
  if (isDnsSubdomain(name)) return name;
  throw invalid(path, 'a Secret is named with 1 to 253 lower-case letters, digits, and inner hyphens or dots');
}

function checkSelectors(path: string, selectors: string[] = []): string[] {
  if (selectors.length > MAX_SELECTORS) throw new Failure('LIMIT_EXCEEDED', `${path} has at most ${MAX_SELECTORS}`);
  for (const [index, selector] of selectors.entries()) checkSelector(selector, `${path}.${index}`);
  return selectors;
}

function checkSelector(selector: string, path: string): void {
  checkSelectorSize(selector, path);
  parseLabelSelector(selector, path);
}

function checkMap(path: 'labels' | 'annotations' | 'namespaceAnnotations', map: Record<string, string> = {}) {
  if (Buffer.byteLength(JSON.stringify(map)) > MAX_MAP_BYTES) {
    throw new Failure('LIMIT_EXCEEDED', `${path} has at most ${MAX_MAP_BYTES} bytes`);
  }
  for (const [key, value] of Object.entries(map)) {
    const [, prefix, name = ''] = /^(?:(.*)\/)?(.*)$/s.exec(key) ?? [];
    // Only a label's prefix has to be in lower case.
    const isPrefix = prefix === undefined || isDnsSubdomain(path === 'labels' ? prefix : prefix.toLowerCase());
    if (!isPrefix || !WORD.test(name)) throw invalid(path, `"${key}" is not a key, such as team or example.com/team`);
    if (prefix === 'fairlead.dev' && path !== 'namespaceAnnotations') {
      throw invalid(path, `"${key}" is under fairlead.dev/, which is the gateway's own`);
    }
    if (path === 'labels' && value !== '' && !WORD.test(value)) {
      throw invalid(path, `the value of "${key}" must be up to 63 letters, digits and inner "-", "_" or "."`);
    }
    if (/[\0\p{Cs}]/u.test(value)) throw invalid(path, `the value of "${key}" holds a NUL or half a surrogate pair`);
  }
  return map;
}
