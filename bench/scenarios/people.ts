import type { Kube } from '../../lab/kube.ts';
import { Client } from '../../test/harness/client.ts';
import { StandInIssuer } from '../../test/harness/issuer.ts';
import { bind, rule } from '../../test/harness/rbac.ts';
import { Churn } from '../churn.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';
import { createDeployment, inParallel, runningStatus } from '../pods.ts';
import { Screens } from '../screens.ts';

const [PEOPLE, TEAMS, CHANGES] = [1000, 100, 200];
const POD = { containers: [{ name: 'web', image: 'web' }], nodeName: 'node' };

/** People in teams of ten, each with a live query of their team's Deployment, in a cluster whose own RBAC decides. */
export async function* people(environment: Environment): AsyncGenerator<Figure> {
  const { kube } = environment;
  const ownWatches = await countWatches(kube);
  const { server, admin } = await environment.gateway();
  const issuer = await (await new StandInIssuer().start()).addTo(admin);
  await admin.mutate('clusterUpdate', { cluster: 'lab', authorization: 'KUBERNETES' });
  await issuer.grant(admin, { group: 'staff', role: 'VIEWER' });

  const teams: { namespace: string; name: string; binding: string }[] = [];
  await inParallel(Array.from({ length: TEAMS }), 16, async () => {
    const [namespace, name] = [await kube.createNamespace('team'), 'web'];
    const ownerReferences = await createDeployment(kube, namespace, name, 1, POD);
    await kube.post(`/api/v1/namespaces/${namespace}/pods`, { metadata: { name, ownerReferences }, spec: POD });
    const group = { kind: 'Group', name: `${issuer.name}:${namespace}` } as const;
    teams.push({ namespace, name, ...(await bind(kube, group, [rule('get,list,watch', '*', '*')], namespace)) });
  });
  const signIn = async (sub: string, team: string) =>
    new Client(server.url, await issuer.token({ sub, groups: ['staff', team] }));

  const [screens, idleMb] = [new Screens(), await server.rssMb()];
  const everybody = teams.flatMap((team) => Array.from({ length: PEOPLE / TEAMS }, () => team));
  const opening = () =>
    inParallel(everybody, 16, async (team, at) => screens.open(await signIn(`person-${at}`, team.namespace), [team]));
  yield {
    what: `until ${PEOPLE} people have their first result`,
    value: (await millisecondsOf(opening)) / 1000,
    unit: 's',
  };
  yield { what: 'RSS for each', value: (((await server.rssMb()) - idleMb) * 1024) / PEOPLE, unit: 'KB' };

  const churn = new Churn(teams, ({ namespace, name }, change) =>
    kube.put(`/api/v1/namespaces/${namespace}/pods/${name}/status`, {
      metadata: { name },
      status: runningStatus(change, change + 1),
    }),
  );
  await screens.during(churn, () => churn.run(20, CHANGES / 20), PEOPLE / TEAMS);
  yield { what: 'p99 from the write to the result', value: percentile(screens.delays, 99), unit: 'ms' };
  yield {
    what: 'watches of Deployments, ReplicaSets and pods together',
    value: (await countWatches(kube)) - ownWatches,
    unit: '',
    atMost: 3,
  };
  screens.close();

  const delays: number[] = [];
  for (const { namespace, binding } of teams.slice(0, 20)) {
    const stream = (await signIn('leaver', namespace)).subscribe(
      `subscription { resourceChanges(cluster: "lab", kinds: ["Pod"], namespace: "${namespace}") { state } }`,
    );
    await stream.until(() => stream.last);
    delays.push(await millisecondsOf(() => Promise.all([kube.delete(binding), stream.outcome()])));
  }
  issuer.stop();
  yield {
    what: 'from a removed RoleBinding to the end of a stream, at worst',
    value: Math.max(...delays),
    unit: 'ms',
    atMost: 1000,
  };
}

/** The open watches of the kinds that a screen reads. The API server has some of its own. */
async function countWatches(kube: Kube): Promise<number> {
  const open = (await kube.text('/metrics')).matchAll(
    /^apiserver_longrunning_requests\{.*resource="(?:pods|replicasets|deployments)".*verb="WATCH".*\} (\d+)$/gm,
  );
  return [...open].reduce((sum, [, count]) => sum + Number(count), 0);
}
