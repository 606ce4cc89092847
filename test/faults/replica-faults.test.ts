import { expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { sleep } from '../../src/lib/wait.ts';
import type { Client } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { CHANGES, type ChangeBatch, holdings } from '../harness/mirror.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { provisionTest, settled, textOf, untilLogged } from '../harness/runs.ts';

const ACTIVITY = 'subscription ($after: String) { activity(after: $after) { id cursor } }';

/** Subscribes from its last cursor to whichever replica `pick` gives, again each time that a stream ends or stalls. */
function reconnecting<Batch extends { cursor: string }>(
  pick: () => Client,
  query: string,
  variables: object,
  done: AbortSignal,
) {
  const batches: Batch[] = [];
  void (async () => {
    while (!done.aborted) {
      const stream = pick().subscribe<Batch>(query, {
        ...variables,
        ...(batches.length > 0 && { after: batches.at(-1)?.cursor }),
      });
      await sleep(1500, done);
      stream.close();
      batches.push(...stream.batches);
    }
  })();
  return batches;
}

test('through a kill, a pause past the lease and a restart of PostgreSQL, nothing is lost or done twice', {
  timeout: 400_000,
}, async () => {
  const postgres = await startSharedPostgres();
  onTestFinished(() => postgres.stop());
  const [one, two] = [new GatewayProcess(postgres.settings), new GatewayProcess(postgres.settings)];
  await Promise.all([one.start(), two.start()]);
  await one.admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(inject('cluster')) });
  const maps = await configMaps(new Kube(inject('cluster')));
  const sql = (statement: string) => inDatabase(postgres.dataDir, statement);

  let turn = 0;
  const any = () => (turn++ % 2 ? one : two).admin;
  const [writing, reading] = [new AbortController(), new AbortController()];
  onTestFinished(() => {
    writing.abort();
    reading.abort();
  });
  type Data = { project: { activity: { nodes: { cursor: string }[] } } };
  const [start] = (await two.admin.data<Data>('{ project { activity { nodes { cursor } } } }')).project.activity.nodes;
  const entries = reconnecting<{ id: string; cursor: string }>(any, ACTIVITY, { after: start?.cursor }, reading.signal);
  const changes = reconnecting<ChangeBatch>(any, CHANGES, maps.variables, reading.signal);
  const acknowledged = { keys: [] as string[], runs: [] as string[] };
  const requests: Promise<unknown>[] = [];
  const unfinishedRuns = () =>
    sql('select from runs where finished_at is null').then(
      ({ length }) => length,
      () => 0,
    );
  const load = (async () => {
    for (let count = 0; !writing.signal.aborted; count++) {
      const name = `key-${count}`;
      // Runs that start faster than a busy machine finishes them would slow it further, without end.
      const startsRun = count % 25 === 0 && (await unfinishedRuns()) < 3;
      const sent = [
        any()
          .mutate('apiKeyCreate', { name, role: 'VIEWER' })
          .then(() => acknowledged.keys.push(name)),
      ];
      if (startsRun) sent.push(provisionTest(any()).then(({ run }) => acknowledged.runs.push(run)));
      requests.push(Promise.allSettled(sent));
      await (count % 3 === 2 ? maps.remove(`map-${count - 1}`) : maps.create(`map-${count}`));
      await sleep(200);
    }
  })();

  /** Starts a run, and finds the replica that is at work on it. */
  async function busy() {
    const { run } = await provisionTest(any(), { seconds: 3 });
    await untilLogged(one.admin, run, 'wait: Creating');
    acknowledged.runs.push(run);
    const [runner] = await sql(`select process ->> 'folder' as folder from runners where id = '${run}-apply'`);
    return String(runner?.folder).startsWith(one.dataDir)
      ? { run, holder: one, other: two }
      : { run, holder: two, other: one };
  }

  const killed = await busy();
  await killed.holder.end('SIGKILL');
  expect((await settled(killed.other.admin, killed.run)).status).toBe('SUCCEEDED');
  await killed.holder.start();

  const paused = await busy();
  paused.holder.cli.signal('SIGSTOP');
  await expect.poll(() => sql('select from replicas'), { interval: 500 }).toHaveLength(1);
  paused.holder.cli.signal('SIGCONT');
  expect(await paused.holder.cli.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('another took its work'),
  });
  await paused.holder.start();

  const { run } = await busy();
  await postgres.restart();
  await expect.poll(() => one.admin.code('{ project { id } }')).toBe('OK');
  expect((await settled(one.admin, run)).status).toBe('SUCCEEDED');
  writing.abort();
  await Promise.all([load, ...requests]);

  const stored = (await sql('select name from api_keys')).map(({ name }) => name);
  expect(acknowledged.keys.length).toBeGreaterThan(20);
  expect(stored).toEqual(expect.arrayContaining(acknowledged.keys));
  for (const id of acknowledged.runs) {
    const ended = await settled(any(), id);
    expect([ended.status, ended.error, textOf(ended).match(/Creation complete/g)?.length]).toEqual([
      'SUCCEEDED',
      null,
      3,
    ]);
  }
  await expect.poll(() => sql('select from runs where finished_at is null')).toEqual([]);
  const endings = await sql(`select data ->> 'run' as id from activity where type like 'run.%' order by 1`);
  expect(endings).toEqual(await sql('select id from runs order by 1'));

  const history = await sql('select id from activity where number > 1 order by number');
  await expect.poll(() => entries.map(({ id }) => ({ id }))).toEqual(history);
  const held = () => holdings(changes).map(({ name, resourceVersion }) => ({ name, resourceVersion }));
  await expect.poll(held).toEqual(await maps.listed());
  expect(await sql('select from replicas')).toHaveLength(2);
});
