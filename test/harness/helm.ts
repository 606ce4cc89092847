import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type Access, kubeconfigFor } from '../../lab/kube.ts';
import { ensurePackage } from '../../lab/programs.ts';
import { run, Workspace } from '../../lab/workspace.ts';

/** The real Helm of one major version, against one cluster, with none of the user's files. */
export async function openHelm(access: Access, major: 3 | 4) {
  const program = join(await ensurePackage(`kubernetes-helm=${major}`, console.error), 'bin', 'helm');
  const workspace = new Workspace('helm');
  writeFileSync(workspace.path('config'), kubeconfigFor(access), { mode: 0o600 });
  const env = { HOME: workspace.folder, KUBECONFIG: workspace.path('config') };
  return {
    run: (...args: string[]) => run(program, args, { cwd: workspace.folder, env }),
    /** Writes the chart `./shop`, whose app's version is `2.0`. */
    writeChart(version: string, templates: Record<string, string>): void {
      mkdirSync(workspace.path('shop/templates'), { recursive: true });
      writeFileSync(
        workspace.path('shop/Chart.yaml'),
        JSON.stringify({ apiVersion: 'v2', name: 'shop', version, appVersion: '2.0' }),
      );
      for (const [name, text] of Object.entries(templates))
        writeFileSync(workspace.path(`shop/templates/${name}`), text);
    },
    remove: () => workspace.remove(),
  };
}

/** A Secret in Helm's form, with any content. */
export function releaseSecret(name: string, revision: number, content: string | Buffer, status = 'deployed') {
  const stored = typeof content === 'string' ? gzipSync(content) : content;
  return {
    metadata: {
      name: `sh.helm.release.v1.${name}.v${revision}`,
      labels: { owner: 'helm', name, status, version: `${revision}` },
    },
    type: 'helm.sh/release.v1',
    stringData: { release: stored.toString('base64') },
  };
}
