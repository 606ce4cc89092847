import { failedWith } from '../../lib/errors.ts';
import { trim } from '../cache/trim.ts';
import type { Scope } from '../cache/view.ts';
import { apiVersionOf, type Kind } from '../kinds.ts';
import type { KubeObject } from '../objects.ts';
import { type Command, type ExecEnd, type ExecResult, exec } from '../streams/exec.ts';
import { runTerminal, type TerminalCommand, type TerminalIo } from '../streams/terminal.ts';
import type { KubeRequest, Transport } from './client.ts';
import { Collection } from './collection.ts';

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

export type PatchType = keyof typeof PATCH_TYPES;
type Query = KubeRequest['query'];

/** Hears of each write to an object, with the server's answer. */
export interface WriteListener {
  written(scope: Scope, answer: KubeObject): Promise<void>;
  deleted(scope: Scope, uid: string): void;
}

/** A collection that can be changed. The mirrors are told of each write, so the next query sees its effect. */
export class Writer<T extends KubeObject = KubeObject> extends Collection<T> {
  /** What the API server has warned of in this writer's creates and patches. */
  readonly warnings = new Set<string>();

  constructor(
    client: Transport,
    private readonly listener: WriteListener,
    kind: Kind,
    namespace: string | undefined,
  ) {
    super(client, kind, namespace);
  }

  create(object: object, query?: Query): Promise<T> {
    const body = { apiVersion: apiVersionOf(this.kind), kind: this.kind.kind, ...object };
    return this.#write({ method: 'POST', path: this.path(), body, query });
  }

  /** A patch that holds `metadata.resourceVersion` fails with CONFLICT if the object has changed since. */
  patch(name: string, type: PatchType, body: object, query?: Query): Promise<T> {
    return this.#write({ method: 'PATCH', path: this.path(name), contentType: PATCH_TYPES[type], body, query });
  }

  /** What a patch would leave, with a Secret's values, which must never reach a response or a log. */
  tryPatchUntrimmed(name: string, type: PatchType, body: object, query?: Query): Promise<T> {
    const contentType = PATCH_TYPES[type];
    return this.#send({
      method: 'PATCH',
      path: this.path(name),
      contentType,
      body,
      query: { ...query, dryRun: 'All' },
    });
  }

  /** Fails with CONFLICT unless the object still has the body's `metadata.resourceVersion`. */
  replace(name: string, body: object, query?: Query): Promise<T> {
    return this.#write({ method: 'PUT', path: this.path(name), body, query });
  }

  /** Goes through the scale subresource, which is the same for every kind that has one. */
  async scale(name: string, replicas: number): Promise<void> {
    const path = `${this.path(name)}/scale`;
    await this.#write({ method: 'PATCH', path, contentType: PATCH_TYPES.merge, body: { spec: { replicas } } });
  }

  /** Runs a command in a pod, which can change as much as any write. */
  exec(name: string, command: Command): Promise<ExecResult> {
    return exec(this.client, `${this.path(name)}/exec`, command);
  }

  /** The same with a TTY, until the command ends. */
  terminal(name: string, command: TerminalCommand, io: TerminalIo, signal: AbortSignal): Promise<ExecEnd> {
    return runTerminal(this.client, `${this.path(name)}/exec`, command, io, signal);
  }

  /** Deletes the object with this uid and, in the background, what it owns. Finalizers may keep it for a while. */
  async delete(name: string, preconditions: { uid: string; resourceVersion?: string }): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy: 'Background', preconditions };
    const answer = await this.client.json<T>({ method: 'DELETE', path: this.path(name), body });
    // The answer is a Status, or the object as it was last or as it stays.
    const { deletionTimestamp, deletionGracePeriodSeconds, finalizers = [] } = answer.metadata ?? {};
    const stays = deletionTimestamp !== undefined && (finalizers.length > 0 || deletionGracePeriodSeconds !== 0);
    const scope = { kind: this.kind, namespace: this.namespace, name };
    if (stays) await this.listener.written(scope, trim(answer));
    else this.listener.deleted(scope, preconditions.uid);
  }

  /** Deletes the pod with this uid, unless its disruption budget forbids that. The server then answers 429. */
  async evict(name: string, uid: string): Promise<void> {
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name },
      deleteOptions: { preconditions: { uid } },
    };
    await this.client.json({ method: 'POST', path: `${this.path(name)}/eviction`, body, once: true });
    // The answer is a Status, which does not say whether the pod stays for its grace period.
    const scope = { kind: this.kind, namespace: this.namespace, name };
    const [read] = await Promise.allSettled([this.get(name)]);
    if (read.status === 'fulfilled') await this.listener.written(scope, read.value);
    else if (failedWith(read.reason, 'NOT_FOUND')) this.listener.deleted(scope, uid);
  }

  async #write(request: KubeRequest): Promise<T> {
    const written = trim(await this.#send(request));
    const scope = { kind: this.kind, namespace: this.namespace, name: written.metadata.name };
    if (!request.query?.dryRun) await this.listener.written(scope, written);
    return written;
  }

  #send(request: KubeRequest): Promise<T> {
    const query = { fieldManager: 'fairlead', ...request.query };
    return this.client.json<T>({ ...request, query, onWarning: (text) => this.warnings.add(text) });
  }
}
