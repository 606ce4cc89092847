import type { Kube } from '../lab/kube.ts';
import { sleep } from '../src/lib/wait.ts';
import type { LoweredLoad } from './figure.ts';
import { inParallel } from './pods.ts';

export interface ObjectName {
  namespace: string;
  name: string;
}

/** Changes objects in turn. Each change has the next number, and writes it into its object. */
export class Churn {
  /** When each change was sent to the API server, by its number. */
  readonly sentAt: number[] = [];

  constructor(
    readonly objects: ObjectName[],
    private readonly change: (object: ObjectName, change: number) => Promise<unknown>,
  ) {}

  /**
   * Creates `count` ConfigMaps in each namespace, whose label `change` gets the number. Pods cost the gateway the same,
   * but 200 writes of them a second take the API server most of a core, and it shares the machine.
   */
  static async create(kube: Kube, namespaces: string[], count: number): Promise<Churn> {
    const names = Array.from({ length: count }, (_, index) => `web-7d9c6b5f4d-${index}`);
    const objects = names.flatMap((name) => namespaces.map((namespace) => ({ namespace, name })));
    await inParallel(objects, 16, ({ namespace, name }) =>
      kube.post(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name } }),
    );
    return new Churn(objects, ({ namespace, name }, change) => {
      const labels = { app: 'web', 'pod-template-hash': '7d9c6b5f4d', change: `${change}` };
      // An empty entry spares the API server the tracking of fields.
      const body = { metadata: { name, labels, managedFields: [{}] } };
      return kube.put(`/api/v1/namespaces/${namespace}/configmaps/${name}`, body);
    });
  }

  objectOf(change: number): ObjectName | undefined {
    return this.objects[change % this.objects.length];
  }

  async next(): Promise<void> {
    const change = this.sentAt.push(performance.now()) - 1;
    const object = this.objectOf(change);
    if (object) await this.change(object, change);
  }

  /**
   * Warms up, and returns the rate to measure at: `wanted`, or less if the API server cannot keep up with that. It needs
   * some room to spare, since it shares the machine with the subscribers.
   */
  async *warmUp(wanted: number): AsyncGenerator<LoweredLoad, number> {
    // The first writes are slow on any machine.
    await this.write(wanted, 2);
    let rate = wanted;
    for (let took = await this.write(rate, 3); took > 3.3; took = await this.write(rate, 3)) {
      rate = Math.floor((0.7 * rate * 3) / took);
      if (rate < 1) throw new Error('the API server keeps up at no rate');
    }
    if (rate < wanted) yield { lowered: `${rate} changes a second, since the API server cannot take ${wanted} here` };
    return rate;
  }

  /** Fails if the API server falls far behind, since the figures would then be of another load. */
  async run(perSecond: number, seconds: number): Promise<void> {
    const took = await this.write(perSecond, seconds);
    if (took > seconds + 1) throw new Error(`the API server took ${took.toFixed(1)} s for ${seconds} s of changes`);
  }

  /** Returns the seconds that it took. It uses few connections: one for each waiting write would drown the API server. */
  async write(perSecond: number, seconds: number): Promise<number> {
    const startedAt = performance.now();
    await inParallel(Array.from({ length: perSecond * seconds }), 16, async (_, count) => {
      const early = startedAt + (count * 1000) / perSecond - performance.now();
      if (early > 0) await sleep(early);
      await this.next();
    });
    return (performance.now() - startedAt) / 1000;
  }
}
