import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { openHelm, releaseSecret } from '../../test/harness/helm.ts';
import type { Environment } from '../environment.ts';
import { type Figure, medianMs, millisecondsOf } from '../figure.ts';
import { inParallel } from '../pods.ts';

const RELEASES = `{ cluster(id: "lab") { helmReleases { nodes { name namespace revision status chart chartVersion appVersion deployedAt } } } }`;

/** 100 releases with ten revisions each, copied from one that Helm has installed. Its chart has 20 ConfigMaps of 1 KB. */
export async function* helm(environment: Environment): AsyncGenerator<Figure> {
  const { kube, plane } = environment;
  const [cli, namespace] = [await openHelm(plane, 4), await kube.createNamespace('helm')];
  const map = (at: number) =>
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `map-${at}` },
      data: { text: randomBytes(100).toString('hex').repeat(5) },
    });
  cli.writeChart('1.0.0', Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`map-${at}.yaml`, map(at)])));
  await cli.run('install', 'model', './shop', '-n', namespace);
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  const { data } = await kube.get<{ data: { release: string } }>(`${secrets}/sh.helm.release.v1.model.v1`);
  const model = JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString());
  await kube.delete(`${secrets}/sh.helm.release.v1.model.v1`);
  await inParallel(Array.from({ length: 1000 }), 16, (_, at) => {
    const [name, version] = [`shop-${Math.floor(at / 10)}`, (at % 10) + 1];
    const status = version === 10 ? 'deployed' : 'superseded';
    return kube.post(
      secrets,
      releaseSecret(
        name,
        version,
        JSON.stringify({ ...model, name, version, info: { ...model.info, status } }),
        status,
      ),
    );
  });

  const client = await (await environment.gateway()).key();
  const list = async () => {
    const { nodes } = (await client.data<{ cluster: { helmReleases: { nodes: { chart: string }[] } } }>(RELEASES))
      .cluster.helmReleases;
    assert.deepEqual(
      nodes.map(({ chart }) => chart),
      Array(100).fill('shop'),
    );
  };
  yield { what: '100 releases with 1,000 revisions, the first time', value: await millisecondsOf(list), unit: 'ms' };
  const warm = await medianMs(25, list);
  const direct = await medianMs(3, async () =>
    assert.equal(JSON.parse(await cli.run('list', '-A', '-o', 'json')).length, 100),
  );
  await cli.remove();
  yield { what: 'warm', value: warm, unit: 'ms' };
  yield { what: '`helm list` against that', value: direct / warm, unit: 'times', atLeast: 50 };
}
