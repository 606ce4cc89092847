import type { V1CustomResourceColumnDefinition, V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KubeObject, Stored } from '../objects.ts';
import { compileJsonPath } from './json-path.ts';

/** One of a custom kind's printer columns. */
export interface Column {
  name: string;
  type: string;
  description?: string;
  /** `kubectl get` shows those above 0 only with `-o wide`. */
  priority: number;
  /** Undefined where the object has no value. */
  find(object: KubeObject): unknown;
}

const AGE: V1CustomResourceColumnDefinition = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

const COMPILED = new WeakMap<object, Column[]>();

/** The columns that follow the name in the API server's table. They end before the first whose path is malformed. */
export function columnsOf(definition: Stored<V1CustomResourceDefinition>, version: string): Column[] | undefined {
  const served = definition.spec?.versions.find(({ name }) => name === version);
  if (!served) return undefined;
  const columns =
    COMPILED.get(served) ?? compile(served.additionalPrinterColumns?.length ? served.additionalPrinterColumns : [AGE]);
  COMPILED.set(served, columns);
  return columns;
}

function compile(definitions: V1CustomResourceColumnDefinition[]): Column[] {
  const columns: Column[] = [];
  for (const { name, type, description, priority = 0, jsonPath } of definitions) {
    const find = compileJsonPath(jsonPath);
    if (!find) break;
    columns.push({ name, type, description, priority, find });
  }
  return columns;
}
