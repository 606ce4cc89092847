import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { onTestFinished } from 'vitest';
import { Workspace } from '../../lab/workspace.ts';

export const object = (properties: object, more: object = {}) => ({ type: 'object', properties, ...more });

/** A CRD whose versions have these schemas for their `spec`, and a status with a `phase`. */
export function crd(group: string, kind: string, specs: Record<string, object>) {
  const plural = `${kind.toLowerCase()}s`;
  const versions = Object.entries(specs).map(([name, spec], index) => ({
    name,
    served: true,
    storage: index === 0,
    schema: { openAPIV3Schema: object({ spec, status: object({ phase: { type: 'string' } }) }) },
  }));
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec,
  };
}

/** A folder with these files, until the end of the test. An object is written as JSON. */
export function folderWith(files: Record<string, string | object>): string {
  const workspace = new Workspace('crds');
  onTestFinished(() => workspace.remove());
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(workspace.path(name)), { recursive: true });
    writeFileSync(workspace.path(name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return workspace.folder;
}
