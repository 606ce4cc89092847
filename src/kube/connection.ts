import { CachedPromise } from '../lib/cached-promise.ts';
import { Failure, failedWith } from '../lib/errors.ts';
import { SingleFlight } from '../lib/single-flight.ts';
import { type MirrorSettings, Mirrors } from './cache/mirrors.ts';
import type { Timeouts } from './client/client.ts';
import { KubeClient } from './client/client.ts';
import type { Collection } from './client/collection.ts';
import { Discovery } from './client/discovery.ts';
import type { Endpoint } from './client/endpoint.ts';
import { fullName } from './kinds.ts';
import { StatusProbe } from './status.ts';

export type ConnectionSettings = MirrorSettings & Timeouts;

const VERSION_KEEP_MS = 5000;

/** All that the gateway holds for one cluster. Making one sends no request. */
export class ClusterConnection {
  readonly client: KubeClient;
  readonly discovery: Discovery;
  readonly mirrors: Mirrors;
  readonly status: StatusProbe;
  readonly #checks = new SingleFlight<void>();
  readonly #selectable = new Set<string>();
  readonly #version = new CachedPromise<{ gitVersion: string }>(VERSION_KEEP_MS);

  constructor(endpoint: Endpoint | Failure, settings: ConnectionSettings) {
    this.client = new KubeClient(endpoint, settings);
    this.discovery = new Discovery(this.client);
    this.status = new StatusProbe(this.client);
    this.mirrors = new Mirrors(this.client, settings, ({ state, failure }) => {
      if (failedWith(failure, 'NOT_FOUND')) this.discovery.forget();
      if (state === 'live' || state === 'stale') this.status.noteMirror(state === 'live');
    });
  }

  async version(): Promise<string> {
    return (await this.#version.get(() => this.client.json({ path: '/version' }))).gitVersion;
  }

  /** Which fields select a kind differs by version and by CRD, so the server is asked, once for each field. */
  async checkSelectable(collection: Collection, fields: string[]): Promise<void> {
    const fieldKey = (field: string) => `${fullName(collection.kind)} ${field}`;
    const unknown = fields.filter((field) => field !== 'metadata.name' && !this.#selectable.has(fieldKey(field)));
    if (unknown.length === 0) return;
    await this.#checks.share(`${collection.namespace} ${unknown.map(fieldKey)}`, () =>
      collection.checkSelectable(unknown),
    );
    for (const field of unknown) this.#selectable.add(fieldKey(field));
  }

  /** Switches to new credentials or a new address. Open streams go on, and get whatever differs there. */
  redirect(endpoint: Endpoint | Failure): void {
    this.client.redirect(endpoint);
    this.discovery.forget();
    this.#selectable.clear();
    this.#version.clear();
    this.status.forget();
    this.mirrors.restart(new Failure('UNAVAILABLE', "the cluster's kubeconfig was replaced"));
  }

  /** Ends every stream, and fails every later request, with `reason`. */
  close(reason: Failure): void {
    this.mirrors.close(reason);
    this.client.redirect(reason);
  }
}
