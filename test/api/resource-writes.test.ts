import { describe, expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { DELETE, failureOf, names, read } from '../harness/queries.ts';

const { gateway, kube } = useGateway();

const CREATE = `mutation ($name: String!, $labels: StringMap) {
  namespaceCreate(input: { cluster: "lab", name: $name, labels: $labels }) { namespace { name phase labels } }
}`;

describe('namespaceCreate', () => {
  test('creates a namespace with its labels, given as an object or as a list', async () => {
    for (const labels of ['{ team: "shop" }', '[{ key: "team", value: $team }]']) {
      const name = uniqueName('created');
      const variables = labels.includes('$') ? '($team: String = "shop")' : '';
      await gateway.admin.data(`mutation ${variables} {
        namespaceCreate(input: { cluster: "lab", name: "${name}", labels: ${labels} }) { namespace { name } } }`);
      expect(await kube.get(`/api/v1/namespaces/${name}`)).toMatchObject({ metadata: { labels: { team: 'shop' } } });
    }
  });

  test('is seen by the very next query, every time', async () => {
    const batch = uniqueName('batch');
    for (let count = 0; count < 10; count++) {
      expect(await names(gateway.admin, { kind: 'Namespace', labelSelector: batch })).toHaveLength(count);
      const name = `${batch}-${count}`;
      expect(await gateway.admin.data(CREATE, { name, labels: { [batch]: '' } })).toMatchObject({
        namespaceCreate: { namespace: { name, phase: 'Active', labels: { [batch]: '' } } },
      });
    }
  });

  test.each([
    [{ name: 'default' }, /^CONFLICT: .*already exists/],
    [{ name: 'Shop' }, /^INVALID_INPUT: name: .*lower-case/],
    [{ labels: { 'no spaces': 'x' } }, /^INVALID_INPUT: .*metadata.labels.*no spaces/],
    [{ labels: { replicas: 3 } }, /^INVALID_INPUT: .*"replicas" must be a string/],
    [{ labels: 'a=b' }, /^INVALID_INPUT: .*expected an object of strings/],
    [{ labels: Array(2).fill({ key: 'a', value: 'b' }) }, /^INVALID_INPUT: .*"a" is given twice/],
  ])('refuses %j, and says why', async (change, failure) => {
    expect(await failureOf(gateway.admin, CREATE, { name: 'refused', ...change })).toMatch(failure);
  });
});

describe('resourceDelete', () => {
  async function secrets() {
    const namespace = await kube.createNamespace('delete');
    const create = (metadata: object) =>
      kube.post<{ metadata: { uid: string } }>(`/api/v1/namespaces/${namespace}/secrets`, { metadata });
    return { where: { cluster: 'lab', kind: 'secret', namespace }, create };
  }

  test('gives the id of what it deleted, which the very next query no longer has', async () => {
    const { where, create } = await secrets();
    const all = [...'abcdefghij'];
    await Promise.all(all.map((name) => create({ name })));
    for (const [index, name] of all.entries()) {
      const input = { ...where, name };
      const before = await read<{ id: string }>(gateway.admin, input, 'id');
      expect(await gateway.admin.data(DELETE, { input })).toEqual({ resourceDelete: { deletedId: before?.id } });
      expect(await names(gateway.admin, where)).toEqual(all.slice(index + 1));
    }
  });

  test("takes a Job's pods with it, which the API server would by default leave", async () => {
    const namespace = await kube.createNamespace('delete');
    const spec = { restartPolicy: 'Never', schedulerName: 'none', containers: [{ name: 'main', image: 'none' }] };
    await kube.post(`/apis/batch/v1/namespaces/${namespace}/jobs`, {
      metadata: { name: 'job' },
      spec: { template: { spec } },
    });
    await expect.poll(() => names(gateway.admin, { kind: 'Pod', namespace })).toHaveLength(1);
    await gateway.admin.data(DELETE, { input: { cluster: 'lab', kind: 'Job', namespace, name: 'job' } });
    await expect.poll(() => names(gateway.admin, { kind: 'Pod', namespace })).toEqual([]);
  });

  test('shows at once that an object which a finalizer holds is being deleted', async () => {
    const { where, create } = await secrets();
    await create({ name: 'held', finalizers: ['example.com/held'] });
    const input = { ...where, name: 'held' };
    expect(await read(gateway.admin, input, 'deletedAt')).toEqual({ deletedAt: null });
    await gateway.admin.data(DELETE, { input });
    expect(await read(gateway.admin, input, 'deletedAt')).toEqual({ deletedAt: expect.stringMatching(/^\d{4}-.*Z$/) });
  });

  test('deletes nothing but the very object that it is told to', async () => {
    const { where, create } = await secrets();
    const { uid } = (await create({ name: 'kept' })).metadata;
    const code = (change: object) => gateway.admin.code(DELETE, { input: { ...where, name: 'kept', ...change } });
    expect(await code({ uid: 'another' })).toBe('CONFLICT');
    expect(await code({ name: 'absent' })).toBe('NOT_FOUND');
    for (const change of [{ name: '' }, { name: '..' }, { name: 'kept/' }, { namespace: null }, { namespace: '' }]) {
      expect(await code(change)).toBe('INVALID_INPUT');
    }
    expect(await names(gateway.admin, where)).toEqual(['kept']);
    expect(await code({ uid })).toBe('OK');
  });

  test('takes ADMIN for a cluster-wide kind other than Namespace', async () => {
    const { group, create } = await installKind(kube, 'Region', { scope: 'Cluster' });
    await create({ name: 'north' });
    const region = { input: { cluster: 'lab', kind: `regions.${group}`, name: 'north' } };
    const namespace = { input: { cluster: 'lab', kind: 'namespaces.v1.', name: await kube.createNamespace('delete') } };
    const developer = await gateway.key({ role: 'DEVELOPER' });
    expect(await developer.code(DELETE, region)).toBe('FORBIDDEN');
    expect(await developer.code(DELETE, namespace)).toBe('OK');
    expect(await (await gateway.key({ role: 'ADMIN' })).code(DELETE, region)).toBe('OK');
    expect(await names(gateway.admin, region.input)).toEqual([]);
  });
});
