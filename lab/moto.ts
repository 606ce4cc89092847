import { reservePorts } from './ports.ts';
import { ensurePrograms } from './programs.ts';
import { Workspace } from './workspace.ts';

/** moto, which plays all of AWS on one loopback port. It takes any key, and its account is 123456789012. */
export async function startMoto(): Promise<{ url: string; stop(): Promise<void> }> {
  await ensurePrograms(['moto_server'], () => undefined);
  const { ports, release } = await reservePorts('moto');
  const url = `http://127.0.0.1:${ports.moto}`;
  const workspace = new Workspace('moto');
  const stop = () => workspace.remove().finally(release);
  try {
    // EKS's roles attach AWS's managed policies, which moto has only on request.
    const settings = ['MOTO_IAM_LOAD_MANAGED_POLICIES=true', 'AWS_EC2_METADATA_DISABLED=true'];
    workspace.start('moto', ['env', ...settings, 'moto_server', '--host', '127.0.0.1', '--port', `${ports.moto}`]);
    await workspace.ready('moto', async () => (await fetch(`${url}/moto-api/data.json`)).text());
    return { url, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
