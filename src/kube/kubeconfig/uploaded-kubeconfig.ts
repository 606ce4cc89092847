import { invalid } from '../../lib/errors.ts';
import type { Endpoint } from '../client/endpoint.ts';
import { inlineEndpoint, withoutLogin } from './inline-endpoint.ts';
import { type Context, parseKubeconfig, selectContext } from './kubeconfig.ts';

const FLATTEN = 'send the output of `kubectl config view --minify --flatten` instead';
const USE_TOKEN =
  'replace it with a `token`, such as the output of `kubectl create token SERVICE_ACCOUNT`, and ' +
  'send the output of `kubectl config view --minify --flatten`';

/** What `kubectl config view` prints in place of a secret. */
const PLACEHOLDERS = new Set<unknown>(['DATA+OMITTED', 'REDACTED']);

/**
 * Chooses the context of an uploaded kubeconfig. When it replaces another, `previous` is kept if it is still there,
 * since the file's current context may be any cluster.
 */
export function chooseUploadedContext(text: string, wanted?: string, previous?: string) {
  const config = parseKubeconfig(text);
  const kept = config.contexts?.find(({ name }) => name === previous)?.name;
  const context = selectContext(config, wanted ?? kept);
  const hasMoved = wanted === undefined && previous !== undefined && kept === undefined;
  const moved = `The kubeconfig has no context "${previous}", so the cluster now uses "${context.name}".`;
  return { context, warnings: hasMoved ? [moved] : [] };
}

export function hasOwnLogin({ user }: Context): boolean {
  return Boolean(
    user.token ?? user.username ?? user['client-certificate-data'] ?? user['auth-provider']?.config?.['id-token'],
  );
}

/** The endpoint of an uploaded context, which must name no file or command. `mint` replaces its user's tokens. */
export function uploadedEndpoint(
  given: Context,
  mint?: (wasRejected: boolean) => Promise<string>,
): { endpoint: Endpoint; warnings: string[] } {
  const context = mint ? { ...given, user: withoutLogin(given.user), missingUser: undefined } : given;
  refuseFilesAndCommands(context);
  refusePlaceholders(context);
  const endpoint = inlineEndpoint(context);
  const warnings = warningsFor(context, endpoint, mint !== undefined || hasOwnLogin(context));
  if (!mint) return { endpoint, warnings };
  const credentials = async (wasRejected: boolean) => {
    const { headers } = await endpoint.credentials(wasRejected);
    return { headers: { ...headers, authorization: `Bearer ${await mint(wasRejected)}` } };
  };
  return { endpoint: { ...endpoint, credentials }, warnings };
}

function refusePlaceholders({ cluster, user }: Context): void {
  const [field] = Object.entries({ ...cluster, ...user }).find(([, value]) => PLACEHOLDERS.has(value)) ?? [];
  if (field) throw invalid('kubeconfig', `kubectl has left out the value of ${field}: ${FLATTEN}`);
}

function refuseFilesAndCommands({ cluster, user }: Context): void {
  const files = {
    'certificate-authority': cluster['certificate-authority'],
    'client-certificate': user['client-certificate'],
    'client-key': user['client-key'],
    tokenFile: user.tokenFile,
    'token-file': user['token-file'],
  };
  const [field] = Object.entries(files).find(([, path]) => path !== undefined) ?? [];
  if (field) {
    const remedy = field.startsWith('token') ? USE_TOKEN : FLATTEN;
    throw invalid('kubeconfig', `${field} names a file, and the gateway reads none for an upload: ${remedy}`);
  }
  const provider = user['auth-provider'];
  if (user.exec || (provider && (provider.name !== 'oidc' || !provider.config?.['id-token']))) {
    const how = user.exec ? 'exec' : 'auth-provider';
    throw invalid(
      'kubeconfig',
      `${how} gets its token from a program, and the gateway runs none for an upload: for EKS, GKE or DOKS give a cloud \`credential\`, or else ${USE_TOKEN}`,
    );
  }
}

function warningsFor({ user, missingUser }: Context, { server, tls }: Endpoint, hasCredentials: boolean): string[] {
  return [
    server.protocol === 'http:' && 'The server is plain HTTP, so traffic is not encrypted and no credentials are sent.',
    !tls.rejectUnauthorized && "insecure-skip-tls-verify is set, so the server's certificate is not checked.",
    user['auth-provider'] && 'The OIDC id-token is used as it is, and is not refreshed when it expires.',
    missingUser && `The context names user "${missingUser}", which is missing.`,
    !hasCredentials && 'The context has no credentials, so requests are anonymous.',
  ].filter((warning) => typeof warning === 'string');
}
