import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { stringify } from 'yaml';
import { systemCode } from '../src/lib/errors.ts';
import { retry } from '../src/lib/retry.ts';
import { sleep } from '../src/lib/wait.ts';

export interface Access {
  server: string;
  token: string;
  /** PEM. */
  ca: string;
  hasControllers?: boolean;
}

export interface ReadOptions {
  query?: Record<string, string | number | boolean | undefined>;
  accept?: string;
}

/** Is given each request's JSON answer, which the request waits for. */
export type AnswerHook = (method: string, path: string, answer: unknown) => Promise<void>;

/** An RBAC rule. `apiGroups` defaults to the core group. */
export interface Rule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};

const RBAC = 'rbac.authorization.k8s.io';
const TIMEOUT_MS = 30_000;

/** Asks `/apis` for every group with its resources. Before Kubernetes 1.30 there is only the beta. */
export const AGGREGATED_DISCOVERY = {
  accept: ['v2', 'v2beta1']
    .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
    .join(),
};

/** The API server's refusal. */
export class KubeError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A direct client, with which tests arrange and inspect a cluster. It shares no code with the adapter under test. */
export class Kube {
  readonly #access: Access;
  readonly #agent: Agent;
  readonly #onAnswer: AnswerHook | undefined;

  constructor(access: Access, onAnswer?: AnswerHook) {
    this.#onAnswer = onAnswer;
    this.#access = access;
    this.#agent = new Agent({ keepAlive: true, ca: access.ca });
  }

  get<T>(path: string, options?: ReadOptions): Promise<T> {
    return this.#json('GET', path, options);
  }

  /** For answers that are not JSON, such as a log. */
  async text(path: string, options?: ReadOptions): Promise<string> {
    return text(await this.stream(path, options));
  }

  /** For a watch or a followed log. Resolves when the headers arrive; the caller reads or destroys the response. */
  stream(path: string, options?: ReadOptions): Promise<IncomingMessage> {
    return this.#open('GET', path, { accept: '*/*', ...options });
  }

  post<T>(path: string, body: unknown): Promise<T> {
    return this.#json('POST', path, { body });
  }

  put<T>(path: string, body: unknown): Promise<T> {
    return this.#json('PUT', path, { body });
  }

  /** An `apply` is forced, as the field manager `lab`, unless the path's own query says otherwise. */
  patch<T>(path: string, body: unknown, type: keyof typeof PATCH_TYPES = 'merge'): Promise<T> {
    const query = type === 'apply' ? { fieldManager: 'lab', force: true } : {};
    return this.#json('PATCH', path, { body, query, contentType: PATCH_TYPES[type] });
  }

  /** Deletes without a grace period, and as kubectl does, with what it owns. */
  async delete(path: string): Promise<void> {
    await this.#json('DELETE', path, { query: { gracePeriodSeconds: 0, propagationPolicy: 'Background' } });
  }

  /** For tidying up, when the object or the whole API server may be gone already. */
  async deleteIfPossible(path: string): Promise<void> {
    try {
      await this.delete(path);
    } catch (error) {
      const gone = error instanceof KubeError ? error.status === 404 : systemCode(error) === 'ECONNREFUSED';
      if (!gone) throw error;
    }
  }

  /** Creates a namespace with a unique name. The controllers have made their objects in it, so no test races them. */
  async createNamespace(prefix: string): Promise<string> {
    const name = uniqueName(prefix);
    const base = `/api/v1/namespaces/${name}`;
    await this.post('/api/v1/namespaces', { metadata: { name } });
    if (this.#access.hasControllers) {
      await this.#whenThere(`${base}/serviceaccounts/default`);
      await this.#whenThere(`${base}/configmaps/kube-root-ca.crt`);
    } else await this.post(`${base}/serviceaccounts`, { metadata: { name: 'default' } });
    return name;
  }

  #whenThere(path: string): Promise<unknown> {
    const when = (error: unknown) => error instanceof KubeError && error.status === 404;
    return retry(() => this.get(path), { when, maxMs: TIMEOUT_MS, pauseMs: () => 10 });
  }

  /** The token of a new ServiceAccount in `namespace`, once `rules` are in force for it there, or `clusterWide`. */
  async tokenFor(namespace: string, rules: Rule[], options: { clusterWide?: boolean } = {}): Promise<string> {
    const name = uniqueName('account');
    const metadata = { name };
    const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
    const [kind, roles, bindings] = options.clusterWide
      ? ['ClusterRole', 'clusterroles', 'clusterrolebindings']
      : ['Role', `namespaces/${namespace}/roles`, `namespaces/${namespace}/rolebindings`];
    const complete = rules.map((rule) => (rule.resources ? { ...rule, apiGroups: rule.apiGroups ?? [''] } : rule));

    await this.post(accounts, { metadata });
    await this.post(`/apis/${RBAC}/v1/${roles}`, { metadata, rules: complete });
    await this.post(`/apis/${RBAC}/v1/${bindings}`, {
      metadata,
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    });
    for (const rule of complete) await this.#inForce(`system:serviceaccount:${namespace}:${name}`, namespace, rule);
    const { status } = await this.post<{ status: { token: string } }>(`${accounts}/${name}/token`, {
      spec: { expirationSeconds: 24 * 3600 },
    });
    return status.token;
  }

  /** The authorizer reads roles from a cache, which lags behind their creation. */
  async #inForce(user: string, namespace: string, rule: Rule): Promise<void> {
    const verb = rule.verbs[0];
    const [resource, subresource] = rule.resources?.[0]?.split('/') ?? [];
    const group = rule.apiGroups?.[0];
    const spec = resource
      ? { user, resourceAttributes: { namespace, verb, group, resource, subresource, name: rule.resourceNames?.[0] } }
      : { user, nonResourceAttributes: { verb, path: rule.nonResourceURLs?.[0] } };
    const reviews = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    const deadline = Date.now() + TIMEOUT_MS;
    while (!(await this.post<{ status: { allowed: boolean } }>(reviews, { spec })).status.allowed) {
      if (Date.now() > deadline) throw new Error(`the rule ${JSON.stringify(rule)} did not come into force`);
      await sleep(10);
    }
  }

  async #json<T>(method: string, path: string, options?: RequestOptions): Promise<T> {
    const answer = JSON.parse(await text(await this.#open(method, path, options)));
    await this.#onAnswer?.(method, path, answer);
    return answer;
  }

  async #open(method: string, path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    const response = await this.#send(method, path, options);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    throw new KubeError(status, `${method} ${path} answered ${status}: ${messageOf(await text(response))}`);
  }

  #send(method: string, path: string, options: RequestOptions): Promise<IncomingMessage> {
    const { query = {}, accept = 'application/json', contentType = 'application/json', body } = options;
    const url = new URL(this.#access.server + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && !url.searchParams.has(name)) url.searchParams.set(name, String(value));
    }
    const headers = { authorization: `Bearer ${this.#access.token}`, accept, 'content-type': contentType };
    return new Promise((resolve, reject) => {
      let answered = false;
      const outgoing = request(url, { method, headers, agent: this.#agent }, (response) => {
        answered = true;
        resolve(response);
      });
      outgoing.on('error', (error) => {
        // The pool may still hold connections to an API server that a test has killed.
        const stale = !answered && outgoing.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(systemCode(error) ?? '');
        if (stale) resolve(this.#send(method, path, options));
        else reject(error);
      });
      outgoing.end(body === undefined ? undefined : JSON.stringify(body));
    });
  }
}

interface RequestOptions extends ReadOptions {
  body?: unknown;
  contentType?: string;
}

/** A kubeconfig whose cluster, user and current context are all called `name`. */
export function kubeconfigFor(options: Access & { namespace?: string; name?: string }): string {
  const { server, ca, token, namespace, name = 'lab' } = options;
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  };
  return stringify(config, { version: '1.1', lineWidth: 0 });
}

export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}

function messageOf(body: string): string {
  try {
    return JSON.parse(body).message ?? body;
  } catch {
    return body.trim();
  }
}
