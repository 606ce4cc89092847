import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { Failure, systemCode } from '../../lib/errors.ts';
import { SingleFlight } from '../../lib/single-flight.ts';
import type { ClientCredentials } from '../client/endpoint.ts';
import { inlineCredentials } from './inline-endpoint.ts';
import type { Context } from './kubeconfig.ts';

/** Long enough for a sign-in in the browser. */
const TIMEOUT_MS = 60_000;

const CONFIG_EXTENSION = 'client.authentication.k8s.io/exec';

const base64 = z.string().transform((pem) => Buffer.from(pem).toString('base64'));
const answerSchema = z.object({
  status: z
    .object({
      expirationTimestamp: z.string().nullish(),
      token: z.string().nullish(),
      clientCertificateData: base64.nullish(),
      clientKeyData: base64.nullish(),
    })
    .refine((status) => status.token || status.clientCertificateData),
});

export function noCredentials(problem: string): Failure {
  return new Failure('UNAVAILABLE', `${problem}: try kubectl on the gateway's host to see why`);
}

/** Runs one context's exec plugin. client-node's runner cannot end a plugin that hangs, and each retry would add one. */
export class ExecPlugin {
  readonly #runs = new SingleFlight<ClientCredentials>();
  #last: { plugin: string; credentials: ClientCredentials } | undefined;

  constructor(private readonly env: NodeJS.ProcessEnv) {}

  /** As in kubectl, credentials with an `expirationTimestamp` are kept until then, or until the cluster rejects them. */
  async credentials(context: Context, wasRejected: boolean): Promise<ClientCredentials> {
    const plugin = JSON.stringify(context.user.exec);
    if (wasRejected || this.#last?.plugin !== plugin) this.#last = undefined;
    const kept = this.#last?.credentials;
    if (kept?.expiresAt && Date.now() < kept.expiresAt) return kept;
    const credentials = await this.#runs
      .share(context.name, () => this.#spawn(context))
      .catch((error) => {
        // What the plugin printed may hold a token, so it is not passed on.
        const problem = systemCode(error) === 'ENOENT' ? 'is not installed' : 'gave no credentials';
        throw noCredentials(`the exec plugin of context "${context.name}" ${problem}`);
      });
    this.#last = { plugin, credentials };
    return credentials;
  }

  async #spawn({ cluster, user }: Context): Promise<ClientCredentials> {
    const { command = '', args, env, apiVersion, provideClusterInfo } = user.exec ?? {};
    const { 'certificate-authority': _, extensions, ...described } = cluster;
    const config = extensions?.find(({ name }) => name === CONFIG_EXTENSION)?.extension;
    const spec = { interactive: false, cluster: provideClusterInfo ? { ...described, config } : undefined };
    const running = promisify(execFile)(command, args, {
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
      env: {
        ...this.env,
        ...Object.fromEntries(env?.map(({ name, value = '' }) => [name, value]) ?? []),
        KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
      },
    });
    // Nobody is there to answer a prompt.
    running.child.stdin?.end();
    const { status } = answerSchema.parse(JSON.parse((await running).stdout));
    const credentials = inlineCredentials({
      token: status.token || undefined,
      'client-certificate-data': status.clientCertificateData || undefined,
      'client-key-data': status.clientKeyData || undefined,
    });
    return { ...credentials, expiresAt: Date.parse(status.expirationTimestamp ?? '') || undefined };
  }
}
