import { generateKeyPairSync, randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePrograms } from './programs.ts';
import { run, Workspace } from './workspace.ts';

/** A certificate and its private key, as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

// Stated in full, so that the machine's own openssl.cnf has no say.
const CONFIG = `[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:TRUE
subjectAltName = IP:127.0.0.1, DNS:localhost
[client]
extendedKeyUsage = clientAuth
`;

/** Writes `tls.crt` and `tls.key`: a certificate for loopback that is its own authority, and can sign clients' too. */
export async function createAuthority(folder: string): Promise<KeyPair> {
  writeFileSync(join(folder, 'openssl.cnf'), CONFIG);
  const key = createKey(join(folder, 'tls.key'));
  const request = ['req', '-new', '-config', 'openssl.cnf', '-key', 'tls.key', '-subj', '/CN=lab'];
  const signing = ['-x509', '-sha256', '-extensions', 'authority', '-days', '30', '-out', 'tls.crt'];
  await run('openssl', [...request, ...signing], { cwd: folder });
  return { cert: readFileSync(join(folder, 'tls.crt'), 'utf8'), key };
}

/** A client certificate signed by the authority in `folder`. Kubernetes reads the user from CN and the groups from O. */
export async function issueClientCertificate(folder: string, user: string, groups: string[]): Promise<KeyPair> {
  const serial = String(randomInt(1, 2 ** 47));
  const keyFile = `client-${serial}.key`;
  const key = createKey(join(folder, keyFile));
  const subject = [`/CN=${user}`, ...groups.map((group) => `/O=${group}`)].join('');
  const input = await run('openssl', ['req', '-new', '-config', 'openssl.cnf', '-key', keyFile, '-subj', subject], {
    cwd: folder,
  });
  const signing = ['-CA', 'tls.crt', '-CAkey', 'tls.key', '-sha256', '-set_serial', serial, '-days', '30'];
  const extensions = ['-extfile', 'openssl.cnf', '-extensions', 'client'];
  return { cert: await run('openssl', ['x509', '-req', ...signing, ...extensions], { cwd: folder, input }), key };
}

/** Writes a new P-256 key to `path`, and returns it. */
export function createKey(path: string): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = privateKey.export({ type: 'sec1', format: 'pem' }).toString();
  writeFileSync(path, key, { mode: 0o600 });
  return key;
}

/** For a stand-in whose certificate the API server does not check. */
export async function selfSigned(): Promise<KeyPair> {
  await ensurePrograms(['openssl'], () => undefined);
  const workspace = new Workspace('stand-in');
  try {
    return await createAuthority(workspace.folder);
  } finally {
    await workspace.remove();
  }
}
