import { writeFileSync } from 'node:fs';
import type { V1Container, V1Deployment, V1Secret } from '@kubernetes/client-node';
import { inject, onTestFinished } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { Workspace } from '../../lab/workspace.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { startSharedPostgres } from '../harness/postgres.ts';
import { launch } from './installed.ts';

export const IMAGE = 'registry.invalid/fairlead:1';
export const kube = new Kube(inject('cluster'));

/** The chart in the real API server, in a namespace of its own that admits only restricted pods. */
export class Release {
  /** Of the release, its namespace and its objects. */
  readonly name = uniqueName('fairlead');
  readonly runners = `${this.name}-runners`;
  readonly workspace = new Workspace('helm');

  constructor() {
    onTestFinished(() => this.workspace.remove());
  }

  /** Installs or upgrades, and returns how helm ended. */
  async apply(values: object) {
    await ensurePrograms(['helm'], console.error);
    const { name, workspace } = this;
    const metadata = { name, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } };
    await kube.patch(`/api/v1/namespaces/${name}`, { apiVersion: 'v1', kind: 'Namespace', metadata }, 'apply');
    writeFileSync(workspace.path('admin'), kubeconfigFor(inject('cluster')), { mode: 0o600 });
    writeFileSync(workspace.path('values'), JSON.stringify({ image: IMAGE, ...values }));
    const flags = ['--install', '--namespace', name, '--values', workspace.path('values')];
    const env = { PATH: process.env.PATH, HOME: workspace.folder, KUBECONFIG: workspace.path('admin') };
    return launch(['helm', 'upgrade', name, packaged('deploy/chart'), ...flags], env).ended;
  }

  /** With a database for it. Returns what the kubelet would give its pod. */
  async install(values: object) {
    const { settings, stop } = await startSharedPostgres();
    onTestFinished(stop);
    const { DATABASE_URL: databaseUrl, FAIRLEAD_ADMIN_TOKEN: adminToken, FAIRLEAD_SECRET_KEY: secretKey } = settings;
    const { code, output } = await this.apply({ secrets: { databaseUrl, adminToken, secretKey }, ...values });
    if (code !== 0) throw new Error(output);
    const pod = await this.pod();
    const tokens = `/api/v1/namespaces/${this.name}/serviceaccounts/${pod?.serviceAccountName}/token`;
    const { status } = await kube.post<{ status: { token: string } }>(tokens, { spec: {} });
    return { pod, env: await envOf(this.name, pod?.containers[0]), token: status.token };
  }

  deployment(): Promise<V1Deployment> {
    return kube.get(`/apis/apps/v1/namespaces/${this.name}/deployments/${this.name}`);
  }

  async pod() {
    return (await this.deployment()).spec?.template.spec;
  }
}

/** A container's variables, with those from Secrets filled in. */
export async function envOf(namespace: string, container: V1Container | undefined): Promise<Record<string, string>> {
  async function secret(name = '') {
    const { data = {} } = await kube.get<V1Secret>(`/api/v1/namespaces/${namespace}/secrets/${name}`);
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
  }
  const env: Record<string, string> = {};
  for (const { secretRef } of container?.envFrom ?? []) Object.assign(env, await secret(secretRef?.name));
  for (const { name, value, valueFrom: { secretKeyRef: from } = {} } of container?.env ?? []) {
    env[name] = (from ? (await secret(from.name))[from.key] : value) ?? '';
  }
  return env;
}
