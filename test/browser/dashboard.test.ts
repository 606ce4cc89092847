import { describe, expect, test } from 'vitest';
import { dashboard } from '../../scripts/demo/dashboard.ts';
import { useDashboardLab } from '../harness/dashboard-lab.ts';
import { testDeploys } from './dashboard/deploys.ts';
import { testFinding } from './dashboard/finding.ts';
import { testOutages } from './dashboard/outages.ts';
import { testSignIn } from './dashboard/sign-in.ts';
import { testWorkload } from './dashboard/workload.ts';

// The parts are one file to Vitest, so that they share a build, a gateway and a cluster.
const lab = useDashboardLab();

test('its code agrees with the types that are generated from the schema', async () => {
  await expect(dashboard.run('typecheck')).resolves.toBeUndefined();
});

describe('finding things', () => testFinding(lab));
describe("a workload's page", () => testWorkload(lab));
describe('deploys and runs', () => testDeploys(lab));
describe('signing in', () => testSignIn(lab));
describe('outages', () => testOutages(lab));
