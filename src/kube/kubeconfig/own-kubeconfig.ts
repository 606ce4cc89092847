import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { Failure, failedWith, invalid, reasonOf } from '../../lib/errors.ts';
import type { ClientCredentials, Endpoint } from '../client/endpoint.ts';
import { ExecPlugin, noCredentials } from './exec-plugin.ts';
import { inlineCredentials, inlineEndpoint, userFor } from './inline-endpoint.ts';
import { type Context, type Kubeconfig, parseKubeconfig, selectContext, type UserEntry } from './kubeconfig.ts';
import { readNamedFile } from './named-file.ts';
import { OidcProvider } from './oidc-provider.ts';
import { saveTokens } from './save-tokens.ts';

type AuthProvider = NonNullable<UserEntry['auth-provider']>;

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The operator's own kubeconfig, found as kubectl finds it. It alone may name files and commands. */
export class OwnKubeconfig {
  readonly #oidc = new OidcProvider();

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly serviceAccount = SERVICE_ACCOUNT,
  ) {}

  currentContext(): string | undefined {
    return this.#load()['current-context'];
  }

  endpoint(contextName: string): Endpoint {
    const context = this.#context(contextName);
    const endpoint = inlineEndpoint(context);
    const plugin = new ExecPlugin(this.env);
    const credentials = (wasRejected: boolean) =>
      this.#credentials(context, endpoint.server, (now) => plugin.credentials(now, wasRejected)).catch((error) => {
        // The caller is not at fault, and must not learn the operator's paths and contexts.
        throw failedWith(error, 'INVALID_INPUT')
          ? noCredentials(`context "${contextName}" can no longer be read`)
          : error;
      });
    return { ...endpoint, credentials };
  }

  /** Read anew each time, since tools renew credentials by rewriting these files. */
  async #credentials(original: Context, server: URL, runPlugin: (context: Context) => Promise<ClientCredentials>) {
    const context = this.#context(original.name);
    if (context.cluster.server !== original.cluster.server) {
      const remedy = 'restart the gateway, or give clusterUpdate that context';
      throw new Failure('UNAVAILABLE', `context "${context.name}" now names another server: ${remedy}`);
    }
    const user = userFor(server, context.user);
    const inline = inlineCredentials(user);
    const provider = user.token ? undefined : user['auth-provider'];
    // As with kubectl, the plugin is not run if the file itself has credentials.
    const needsPlugin = user.exec && !inline.headers.authorization && !inline.cert;
    const fetched = needsPlugin ? await runPlugin(context) : provider && (await this.#fromProvider(context, provider));
    return { ...inline, ...fetched, headers: { ...inline.headers, ...fetched?.headers } };
  }

  #fromProvider({ userName }: Context, provider: AuthProvider): Promise<ClientCredentials> {
    if (provider.name !== 'oidc') return runAuthProvider(provider);
    return this.#oidc.credentials(provider.config ?? {}, (tokens) => {
      const path = this.#paths().find((each) => readKubeconfig(each).users?.some(({ name }) => name === userName));
      return path !== undefined && saveTokens(path, userName, tokens);
    });
  }

  #paths(): string[] {
    const { KUBECONFIG, HOME = homedir() } = this.env;
    const paths = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(HOME, '.kube', 'config')];
    return paths.filter((path) => existsSync(path));
  }

  /** The context, with the contents of the files that it names. */
  #context(name: string): Context {
    const config = this.#load();
    if (!config.contexts?.length) throw invalid('context', 'the gateway has no kubeconfig of its own');
    const { cluster, user, ...context } = selectContext(config, name);
    const ca = cluster['certificate-authority-data'] ?? readBase64(cluster['certificate-authority']);
    return { ...context, cluster: { ...cluster, 'certificate-authority-data': ca }, user: withFiles(user) };
  }

  /** Merges the kubeconfig files. Where they disagree, the first wins. */
  #load(): Kubeconfig {
    const files = this.#paths().map(readKubeconfig);
    if (!files.some((file) => file.contexts?.length)) return this.#inCluster();
    return {
      'current-context': files.find((file) => file['current-context'])?.['current-context'],
      clusters: files.flatMap((file) => file.clusters ?? []),
      users: files.flatMap((file) => file.users ?? []),
      contexts: files.flatMap((file) => file.contexts ?? []),
    };
  }

  #inCluster(): Kubeconfig {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = this.env;
    const tokenFile = join(this.serviceAccount, 'token');
    if (!host || !port || !existsSync(tokenFile)) return {};
    const name = 'in-cluster';
    const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
    const namespace = readNamedFile(join(this.serviceAccount, 'namespace')).toString().trim();
    return {
      'current-context': name,
      clusters: [{ name, cluster: { server, 'certificate-authority': join(this.serviceAccount, 'ca.crt') } }],
      users: [{ name, user: { tokenFile } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    };
  }
}

/** Paths in a kubeconfig are relative to its own folder. */
function readKubeconfig(path: string): Kubeconfig {
  const absolute = (file: string | undefined) => file && resolve(dirname(path), file);
  try {
    const config = parseKubeconfig(readFileSync(path, 'utf8'));
    for (const { cluster } of config.clusters ?? []) {
      if (cluster) cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
    }
    for (const { user = {} } of config.users ?? []) {
      for (const field of ['client-certificate', 'client-key', 'tokenFile'] as const)
        user[field] = absolute(user[field]);
      if (user.exec?.command?.includes('/')) user.exec.command = resolve(dirname(path), user.exec.command);
    }
    return config;
  } catch (error) {
    throw new Failure('INVALID_INPUT', `${path}: ${reasonOf(error)}`);
  }
}

function withFiles(user: UserEntry): UserEntry {
  return {
    ...user,
    token: user.tokenFile ? readNamedFile(user.tokenFile).toString() : user.token,
    'client-certificate-data': user['client-certificate-data'] ?? readBase64(user['client-certificate']),
    'client-key-data': user['client-key-data'] ?? readBase64(user['client-key']),
  };
}

function readBase64(path: string | undefined): string | undefined {
  return path && readNamedFile(path).toString('base64');
}

/** client-node runs the other auth providers that came before exec plugins. It costs 0.6 s and 65 MB to load. */
async function runAuthProvider(authProvider: AuthProvider): Promise<ClientCredentials> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: 'https://unused.invalid', skipTLSVerify: false },
    { name: 'user', authProvider },
  );
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options).catch(() => {
    throw noCredentials(`the ${authProvider.name} auth provider gave no credentials`);
  });
  const { headers } = options;
  return { headers: headers && 'Authorization' in headers ? { authorization: String(headers.Authorization) } : {} };
}
