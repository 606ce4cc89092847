import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { Login } from '../../lib/login.ts';
import { kpackKey, type RegistryAddress } from '../../oci/address.ts';
import { writeDockerConfig } from '../../oci/docker-config.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { LOGIN_LABEL } from '../clusters/scoped-key-rules.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import type { Pod } from '../workloads/workloads.ts';
import type { BuildSpec } from './build-spec.ts';
import { BUILD_LABEL, IMAGE, type ImageOptions, imageFor, imageName, labelsFor, podOf } from './kpack.ts';
import { ACCOUNT, type Account, bindingOf, rebindPatch, type SecretBinding } from './secret-binding.ts';

type BuildPredicate = (build: string) => Promise<boolean>;

/** What a build writes into its namespace, and removes again. Each write is safe to repeat. */
export class BuildTarget {
  constructor(
    readonly client: ClusterClient,
    private readonly spec: BuildSpec,
  ) {}

  /** The same target, read through another client. */
  through(client: ClusterClient): BuildTarget {
    return new BuildTarget(client, this.spec);
  }

  get namespace(): string {
    return this.spec.namespace;
  }

  /** Creates the Secret with the build's push login, and returns its name. */
  async createPushSecret(build: string, registry: RegistryAddress, login: Login): Promise<string> {
    const name = `${imageName(this.spec.app, build)}-push`;
    const secret = {
      metadata: { name, labels: { ...labelsFor(this.spec.app, build), [LOGIN_LABEL]: 'push' } },
      type: 'kubernetes.io/dockerconfigjson',
      immutable: true,
      stringData: { '.dockerconfigjson': writeDockerConfig(new Map([[kpackKey(registry), login]])) },
    };
    await unless(this.#writer(KINDS.Secret).create(secret), 'CONFLICT');
    return name;
  }

  /**
   * Binds the build's Secrets to the service account. kpack reads the account when it makes the pod, so another build's
   * binding is replaced as soon as that build has a pod. Until then it waits, if `mustAwait` says so.
   */
  bindSecrets(binding: SecretBinding, signal: AbortSignal, mustAwait: BuildPredicate): Promise<Account> {
    const { namespace, serviceAccount: name } = this.spec;
    const writer = this.#writer<Account>(ACCOUNT);
    // A build runs the app's own scripts, which have no business with the API server.
    const create = () => unless(writer.create({ metadata: { name }, automountServiceAccountToken: false }), 'CONFLICT');
    return waitOnMirrors(this.client, signal, async (client) => {
      const account = (await client.reader.get<Account>(ACCOUNT, namespace, name)) ?? (await create());
      if (!account) return undefined;
      const holder = bindingOf(account)?.build ?? binding.build;
      if (holder !== binding.build && !(await this.through(client).podOf(holder)) && (await mustAwait(holder)))
        return undefined;
      return unless(writer.patch(name, 'merge', rebindPatch(account, binding)), 'CONFLICT', 'NOT_FOUND');
    });
  }

  async createImage(plan: ImageOptions): Promise<void> {
    await unless(this.#writer(IMAGE).create(imageFor(this.spec, plan)), 'CONFLICT');
  }

  async podOf(build: string): Promise<Pod | undefined> {
    return podOf(build, await this.#all<Pod>(KINDS.Pod));
  }

  /** Removes all that is left of the builds that are over. The login goes first, should the rest fail. */
  async clear(isOver: BuildPredicate): Promise<void> {
    for (const account of await this.#all<Account>(ACCOUNT)) await this.#unbind(account, isOver);
    const logins = (await this.#all(KINDS.Secret)).filter(({ metadata }) => metadata.labels?.[LOGIN_LABEL] === 'push');
    await this.#remove(KINDS.Secret, logins, isOver);
    await this.#remove(IMAGE, (await unless(this.#all(IMAGE), 'NOT_FOUND')) ?? [], isOver);
  }

  async #unbind(account: Account, isOver: BuildPredicate): Promise<void> {
    const holder = bindingOf(account)?.build;
    if (!holder || !(await isOver(holder))) return;
    const [writer, { name }] = [this.#writer<Account>(ACCOUNT), account.metadata];
    if (await unless(writer.patch(name, 'merge', rebindPatch(account)), 'CONFLICT', 'NOT_FOUND')) return;
    const changed = await unless(writer.get(name), 'NOT_FOUND');
    if (changed) await this.#unbind(changed, isOver);
  }

  async #remove(kind: Kind, objects: KubeObject[], isOver: BuildPredicate): Promise<void> {
    for (const { metadata } of objects) {
      const build = metadata.labels?.[BUILD_LABEL];
      if (!build || !(await isOver(build))) continue;
      await unless(this.#writer(kind).delete(metadata.name, { uid: metadata.uid }), 'NOT_FOUND', 'CONFLICT');
    }
  }

  async #all<T extends KubeObject>(kind: Kind): Promise<T[]> {
    return [...(await this.client.reader.list<T>(kind, { namespace: this.namespace })).values()];
  }

  #writer<T extends KubeObject>(kind: Kind) {
    return this.client.writer<T>(backgroundContext(this.client.caller), kind, this.namespace);
  }
}
