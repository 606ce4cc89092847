import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ensurePrograms } from '../../lab/programs.ts';
import { providerMirror } from '../../lab/providers.ts';
import { Workspace } from '../../lab/workspace.ts';
import { INFRA_KINDS } from '../../src/features/infra/kinds.ts';
import { packaged } from '../../src/lib/package-root.ts';

/** conda-forge's DigitalOcean provider is 1.20, which lacks these. They are cut from the copy, and so go untested. */
const TOO_NEW: Record<string, Record<string, string[]>> = {
  docr: { 'providers.tf': ['version'], 'main.tf': ['region', 'subscription_tier_slug'] },
  doks: { 'providers.tf': ['version'], 'main.tf': ['auto_upgrade'] },
};

let workspace: Workspace;

beforeAll(async () => {
  workspace = new Workspace('modules');
  await ensurePrograms(['tofu'], console.log);
  const mirror = await providerMirror(['aws', 'google', 'digitalocean'], console.log);
  writeFileSync(
    workspace.path('tofurc'),
    `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(mirror)}\n  }\n}\n`,
  );
}, 600_000);

afterAll(() => workspace.remove());

/** Runs with no credential, and with the mirror as its only source of providers. */
function tofu(folder: string, ...args: string[]): string {
  const { status, stdout, stderr } = spawnSync('tofu', [...args, '-no-color'], {
    cwd: folder,
    encoding: 'utf8',
    timeout: 300_000,
    env: {
      PATH: process.env.PATH,
      HOME: workspace.folder,
      TF_CLI_CONFIG_FILE: workspace.path('tofurc'),
      AWS_EC2_METADATA_DISABLED: 'true',
    },
  });
  if (status !== 0) throw new Error(`tofu ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

function cutArguments(file: string, names: string[]): void {
  writeFileSync(file, readFileSync(file, 'utf8').replace(new RegExp(`^ +(?:${names.join('|')}) += .*\n`, 'gm'), ''));
}

test('every module is formatted', () => {
  expect(tofu(packaged('modules'), 'fmt', '-check', '-diff', '-recursive')).toBe('');
});

describe.each(Object.values(INFRA_KINDS).map(({ module }) => module))('the module %s', (module) => {
  let copy: string;

  beforeAll(() => {
    copy = workspace.path(module);
    cpSync(packaged(`modules/${module}`), copy, { recursive: true });
    for (const [file, names] of Object.entries(TOO_NEW[module] ?? {})) cutArguments(join(copy, file), names);
    tofu(copy, 'init');
  });

  test('is valid, with no warning', () => {
    expect(tofu(copy, 'validate').trim()).toBe('Success! The configuration is valid.');
  });

  test('passes its own tests', () => {
    expect(tofu(copy, 'test')).toMatch(/Success! [1-9]\d* passed, 0 failed\./);
  });
});

test("GKE's override for Arm is the module's own node_config, without the taint", () => {
  const read = (file: string) =>
    /\n {2}node_config \{.*/s.exec(readFileSync(packaged(`modules/gke/${file}`), 'utf8'))?.[0];
  const taint = /\n( +#.*\n)* +taint_config \{\n +architecture_taint_behavior = "NONE"\n +\}\n/;
  expect(read('arm/arm_override.tf')).toMatch(taint);
  expect(read('arm/arm_override.tf')?.replace(taint, '')).toBe(read('nodes.tf'));
  const variants = [
    'c4a-standard-4',
    't2a-standard-1',
    'n4a-highmem-2',
    'a4x-highgpu-4g',
    'e2-medium',
    'a2-highgpu-1g',
    'n2d-standard-2',
  ].map((machineType) => INFRA_KINDS.GKE.variant?.({ machineType }));
  expect(variants).toEqual([...Array(4).fill('arm'), ...Array(3).fill(undefined)]);
});
