import { cloudClusterOf, isProviderServer } from '../../cloud/recognise.ts';
import { type CloudCluster, PROVIDER_NAMES } from '../../cloud/secret.ts';
import type { clusters } from '../../db/tables/clusters.ts';
import type { Endpoint } from '../../kube/client/endpoint.ts';
import type { Context } from '../../kube/kubeconfig/kubeconfig.ts';
import type { OwnKubeconfig } from '../../kube/kubeconfig/own-kubeconfig.ts';
import { chooseUploadedContext, hasOwnLogin, uploadedEndpoint } from '../../kube/kubeconfig/uploaded-kubeconfig.ts';
import type { Egress } from '../../lib/dialer.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { type Caller, isOperator, requireOperator } from '../access/caller.ts';
import { clusterTokens } from '../credentials/cluster-tokens.ts';
import type { CredentialSecrets } from '../credentials/credential-secrets.ts';
import { type Credential, requireProvider } from '../credentials/credentials.ts';

type Row = typeof clusters.$inferSelect;

/** The columns that say how to reach a cluster. Without a kubeconfig, the context is one of the gateway's own. */
export type StoredEndpoint = Pick<Row, 'kubeconfig' | 'context' | 'trusted' | 'credentialId' | 'cloud'>;

export interface EndpointInput {
  kubeconfig?: string;
  context?: string;
  credential?: Credential;
}

interface Accepted {
  stored: StoredEndpoint;
  warnings: string[];
}

/** A cluster that a cloud has just made. */
export interface ProvisionedCluster {
  server: string;
  /** PEM, in base64. */
  certificateAuthority: string;
  cloud: CloudCluster;
}

/** Turns a kubeconfig into a cluster's sealed columns, and those columns into an endpoint. */
export class EndpointResolver {
  constructor(
    private readonly sealer: Sealer,
    private readonly own: OwnKubeconfig,
    private readonly secrets: CredentialSecrets,
    private readonly egress: Egress,
  ) {}

  /** Checks the input for the cluster `id`, which replaces `before`. It sends no request, so it may be down. */
  accept(caller: Caller, id: string, input: EndpointInput, before?: Row & { credential?: Credential }): Accepted {
    const text = input.kubeconfig ?? (before && this.#uploadedText(before));
    if (text === undefined) return this.#acceptOwn(caller, input);
    if (before?.trusted && input.kubeconfig === undefined && (input.context ?? before.context) !== before.context) {
      requireOperator(caller, 'choosing another context of a kubeconfig that the admin token sent');
    }
    const { context, warnings } = chooseUploadedContext(text, input.context, before?.context);
    if (!isPrintable(context.name)) throw invalid('context', 'its name holds a control character');
    const stays = before && input.kubeconfig === undefined && input.context === undefined ? before : undefined;
    const credential = input.credential ?? (hasOwnLogin(context) ? undefined : before?.credential);
    if (before?.credential && !credential) {
      warnings.push(`The context has a login of its own, so credential "${before.credential.name}" is no longer used.`);
    }
    const uploaded = uploadedEndpoint(context, credential && unused);
    const trusted = stays?.trusted ?? isOperator(caller);
    this.#dialled(uploaded.endpoint, trusted);
    // Only `accept` and `provisioned` write the column.
    const known = stays?.cloud as CloudCluster | null | undefined;
    const cloud = credential ? cloudFor(caller, credential, context, uploaded.endpoint.server, known) : null;
    const kubeconfig = this.sealer.seal(sealContext(id), text);
    return {
      stored: { kubeconfig, context: context.name, trusted, credentialId: credential?.id ?? null, cloud },
      warnings: [...uploaded.warnings, ...warnings],
    };
  }

  provisioned(id: string, { server, certificateAuthority, cloud }: ProvisionedCluster, credentialId: string) {
    const name = 'provisioned';
    const kubeconfig = this.sealer.sealJson(sealContext(id), {
      clusters: [{ name, cluster: { server, 'certificate-authority-data': certificateAuthority } }],
      contexts: [{ name, context: { cluster: name } }],
    });
    return { kubeconfig, context: name, trusted: false, credentialId, cloud } satisfies StoredEndpoint;
  }

  /** The endpoint, or why there is none: one cluster's broken kubeconfig must cost only that cluster. */
  stored(row: Row): Endpoint | Failure {
    try {
      const text = this.#uploadedText(row);
      if (text === undefined) return this.own.endpoint(row.context);
      const { credentialId, cloud } = row;
      // Only `accept` and `provisioned` write the column.
      const tokens = credentialId ? clusterTokens(this.secrets, credentialId, cloud as CloudCluster) : undefined;
      return this.#dialled(
        uploadedEndpoint(chooseUploadedContext(text, row.context).context, tokens).endpoint,
        row.trusted,
      );
    } catch (error) {
      const reason = error instanceof Failure && row.kubeconfig !== null ? `: ${error.message}` : '';
      return new Failure('UNAVAILABLE', `the cluster's context "${row.context}" can no longer be used${reason}`);
    }
  }

  #acceptOwn(caller: Caller, { context, credential }: EndpointInput): Accepted {
    if (credential)
      throw invalid('credential', "it goes with an uploaded kubeconfig: the gateway's own run their plugins");
    if (context === undefined) throw invalid('kubeconfig', "give the file's text, or one of the gateway's contexts");
    requireOperator(caller, "using one of the gateway's own contexts");
    if (!isPrintable(context)) throw invalid('context', 'its name holds a control character');
    this.own.endpoint(context);
    return { stored: { kubeconfig: null, context, trusted: true, credentialId: null, cloud: null }, warnings: [] };
  }

  /** Applies the egress rules to the endpoint, or to its proxy, since the gateway then connects only to that. */
  #dialled(endpoint: Endpoint, trusted: boolean): Endpoint {
    const dialer = this.egress.dialer(trusted);
    dialer.check(endpoint.proxy ?? endpoint.server);
    return { ...endpoint, lookup: dialer.lookup };
  }

  #uploadedText(row: Row): string | undefined {
    return row.kubeconfig === null ? undefined : this.sealer.open(sealContext(row.id), row.kubeconfig);
  }
}

const unused = () => Promise.reject(new Error('a kubeconfig that is being checked needs no token'));

/** A cloud's token opens more than one cluster, so a key may have it sent only to that cloud's own kind of host. */
function cloudFor(caller: Caller, credential: Credential, context: Context, server: URL, known?: CloudCluster | null) {
  const { clusterName, user } = context;
  const cloud =
    known ??
    cloudClusterOf({ server, clusterName, exec: user.exec, authProvider: user['auth-provider']?.name }) ??
    (credential.provider === 'GOOGLE' ? ({ provider: 'GOOGLE' } as const) : undefined);
  const provider = PROVIDER_NAMES[credential.provider];
  if (!cloud)
    throw invalid('kubeconfig', `it does not say which cluster at ${provider} it is: send it as the cloud wrote it`);
  requireProvider(credential, cloud.provider, 'this cluster');
  if (server.protocol !== 'https:') throw invalid('kubeconfig', "a cloud's token is sent only over HTTPS");
  if (!isProviderServer(cloud.provider, server))
    requireOperator(caller, `sending a token to a host that is not ${provider}'s`);
  if (context.cluster['proxy-url']) requireOperator(caller, "sending a cloud's token through a proxy");
  return cloud;
}

function sealContext(id: string): string {
  return `clusters.kubeconfig ${id}`;
}
