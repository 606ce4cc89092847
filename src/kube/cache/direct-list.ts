import type { Failure } from '../../lib/errors.ts';
import type { Collection } from '../client/collection.ts';
import type { KubeObject } from '../objects.ts';
import type { Consumer } from './capacity.ts';
import type { MirrorSettings } from './mirrors.ts';
import { Store } from './store.ts';
import type { Contents } from './view.ts';

export function contentsOf(objects: KubeObject[]): Contents {
  return { store: new Store(objects) };
}

/** Lists a collection that cannot be watched. While it does, it is charged as a mirror is. */
export async function listDirectly(
  collection: Collection,
  { capacity, project }: MirrorSettings,
  tenant: string,
): Promise<Contents> {
  const store = new Store();
  let refusal: Failure | undefined;
  const consumer: Consumer = {
    project,
    isIdle: false,
    tenants: () => new Set([tenant]),
    end(reason) {
      refusal = reason;
      capacity.free(consumer);
    },
  };
  try {
    for await (const { objects } of collection.list()) {
      for (const object of objects) store.set(object);
      if (!refusal) capacity.charge(consumer, { objects: store.count(), bytes: store.bytes, watches: 0 });
      if (refusal) throw refusal;
    }
    return { store };
  } finally {
    capacity.free(consumer);
  }
}
