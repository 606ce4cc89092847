import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { type Access, kubeconfigFor } from '../../lab/kube.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { Workspace } from '../../lab/workspace.ts';

/** Runs the real kubectl against one cluster, with none of the user's files. */
export async function kubectl(access: Access, ...args: string[]): Promise<{ failed: boolean; output: string }> {
  await ensurePrograms(['kubectl'], console.error);
  const workspace = new Workspace('kubectl');
  writeFileSync(workspace.path('config'), kubeconfigFor(access), { mode: 0o600 });
  const env = { PATH: process.env.PATH, HOME: workspace.folder, KUBECONFIG: workspace.path('config') };
  return new Promise<{ failed: boolean; output: string }>((resolve) => {
    execFile('kubectl', args, { env }, (error, out, err) => resolve({ failed: error !== null, output: out + err }));
  }).finally(() => workspace.remove());
}

/** `kubectl apply` of these manifests. */
export async function kubectlApply(access: Access, manifests: string, ...args: string[]) {
  const workspace = new Workspace('manifests');
  writeFileSync(workspace.path('all.yaml'), manifests);
  return kubectl(access, 'apply', '--validate=false', '-f', workspace.path('all.yaml'), ...args).finally(() =>
    workspace.remove(),
  );
}
