import { expect, test } from 'vitest';
import { bytes, millicores } from '../../src/features/usage/compute.ts';
import { podResources } from '../../src/features/usage/pod-resources.ts';
import type { Pod } from '../../src/features/workloads/workloads.ts';

// What kubectl also counts is compared with it in test/api/usage.test.ts. Only the scheduler counts these.

function requestsOf(spec: object, status: object = {}) {
  const containers = [{ name: 'main', resources: { requests: { cpu: '200m', memory: '100' } } }];
  const metadata = { name: 'pod', uid: 'uid', resourceVersion: '1' };
  const pod: Pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers, ...spec }, status };
  const requests = podResources(pod, 'requests');
  return [millicores(requests), bytes(requests)];
}

test("a pod's own request replaces its containers', and overhead is added to it", () => {
  expect(requestsOf({ resources: { requests: { cpu: '2' } }, overhead: { cpu: '10m' } })).toEqual([2010, 100]);
});

test('during a resize the larger amount counts, unless the resize cannot be made', () => {
  const containerStatuses = [{ name: 'main', resources: { requests: { cpu: '100m', memory: '300' } } }];
  const conditions = [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }];
  expect(requestsOf({}, { containerStatuses })).toEqual([200, 300]);
  expect(requestsOf({}, { containerStatuses, conditions })).toEqual([100, 300]);
});
