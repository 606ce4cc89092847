import { execFileSync } from 'node:child_process';
import { Cloud } from '../cloud/cloud.ts';
import type { Config } from '../config.ts';
import { findPostgres } from '../db/postgres-programs.ts';
import { isSealedWith } from '../db/sealed.ts';
import { clusters } from '../db/tables/clusters.ts';
import { EndpointResolver } from '../features/clusters/endpoint-resolver.ts';
import { CredentialSecrets } from '../features/credentials/credential-secrets.ts';
import { KubeClient } from '../kube/client/client.ts';
import type { Endpoint } from '../kube/client/endpoint.ts';
import { missingPermissions } from '../kube/client/permissions.ts';
import { OwnKubeconfig } from '../kube/kubeconfig/own-kubeconfig.ts';
import { Egress } from '../lib/dialer.ts';
import { type Failure, reasonOf } from '../lib/errors.ts';
import { type Defer, startParts } from '../lib/lifecycle.ts';
import { createLog } from '../lib/log.ts';
import { findProgram } from '../lib/programs.ts';
import { inspectStorage, wrongKey } from '../storage.ts';

/** A warning means that a feature will not work, and a failure that the gateway or a cluster will not. */
interface Finding {
  level: 'ok' | 'warning' | 'failure';
  subject: string;
  text: string;
}

type Reachable = { name: string; endpoint: Endpoint | Failure; usesRbac?: boolean };

/** Checks the programs, the database and each cluster. It changes none of them, and can run beside the gateway. */
export async function run(config: Config): Promise<void> {
  for (const finding of programs(config)) report(finding);
  const { stop } = await startParts(async (defer) => {
    const own = new OwnKubeconfig(config.env);
    const stored = await storedClusters(config, own, defer).catch((error) => {
      report({ level: 'failure', subject: 'database', text: reasonOf(error) });
      return [];
    });
    const all = [
      ...stored,
      ...unadopted(
        own,
        stored.map(({ context }) => context),
      ),
    ];
    if (all.length === 0)
      report({ level: 'warning', subject: 'clusters', text: 'there is none: set KUBECONFIG, or use clusterRegister' });
    for (const findings of await Promise.all(all.map((each) => checkCluster(each, config)))) findings.forEach(report);
    return {};
  });
  await stop();
}

function report({ level, subject, text }: Finding): void {
  console.log(`${level.padEnd(8)} ${subject}: ${text}`);
  if (level === 'failure') process.exitCode = 1;
}

function* programs({ databaseUrl, runners }: Config): Generator<Finding> {
  const postgres = databaseUrl ? undefined : findPostgres();
  if (postgres) yield { level: 'ok', subject: 'postgres', text: `version ${postgres.major}, in ${postgres.folder}` };
  else if (!databaseUrl)
    yield { level: 'failure', subject: 'postgres', text: 'install PostgreSQL 15 to 18, or set DATABASE_URL' };
  const tofu = findProgram('tofu');
  const version = tofu && execFileSync(tofu, ['version'], { encoding: 'utf8', stdio: 'pipe' }).split('\n')[0];
  yield version
    ? { level: 'ok', subject: 'tofu', text: `${version}, at ${tofu}` }
    : { level: 'warning', subject: 'tofu', text: 'not on PATH, so infra can be provisioned only with a Job' };
  if (Boolean(runners.image) !== Boolean(runners.publicUrl) || (runners.cluster && !runners.image)) {
    yield {
      level: 'warning',
      subject: 'runners',
      text: 'a Job needs both FAIRLEAD_RUNNER_IMAGE and FAIRLEAD_PUBLIC_URL',
    };
  }
}

async function storedClusters(config: Config, own: OwnKubeconfig, defer: Defer) {
  const storage = await inspectStorage(config, createLog('silent'), defer);
  report({ level: 'ok', subject: 'database', text: storage ? 'it answers' : 'the first start will set it up' });
  if (!storage) return [];
  const { sql, sealer } = storage;
  if (!(await isSealedWith(sql, sealer))) throw wrongKey(config);
  const egress = new Egress(config.egressAllow);
  const endpoints = new EndpointResolver(
    sealer,
    own,
    new CredentialSecrets(sql, sealer, new Cloud(config.clouds, config.cloudTimeoutMs)),
    egress,
  );
  const rows = await sql.select().from(clusters).orderBy(clusters.name);
  return rows.map((row) => ({
    name: row.name,
    context: row.kubeconfig ? null : row.context,
    endpoint: endpoints.stored(row),
    usesRbac: row.authorization === 'KUBERNETES',
  }));
}

/** The current context, which the next start would add. */
function unadopted(own: OwnKubeconfig, adopted: (string | null)[]): Reachable[] {
  try {
    const name = own.currentContext();
    return name && !adopted.includes(name) ? [{ name, endpoint: own.endpoint(name) }] : [];
  } catch (error) {
    report({ level: 'failure', subject: 'kubeconfig', text: reasonOf(error) });
    return [];
  }
}

async function checkCluster({ name, endpoint, usesRbac }: Reachable, config: Config): Promise<Finding[]> {
  const subject = `cluster ${name}`;
  const client = new KubeClient(endpoint, config.clusters);
  try {
    const { gitVersion } = await client.json<{ gitVersion: string }>({ path: '/version' });
    const gaps = await missingPermissions(client, usesRbac);
    const text = `Kubernetes ${gitVersion}${gaps.length === 0 ? ', with all the rights that the gateway uses' : ''}`;
    return [{ level: 'ok', subject, text }, ...gaps.map((gap) => ({ level: 'warning', subject, text: gap }) as const)];
  } catch (error) {
    return [{ level: 'failure', subject, text: reasonOf(error) }];
  } finally {
    client.redirect(endpoint);
  }
}
