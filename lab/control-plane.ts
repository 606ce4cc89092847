import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { createAuthority, createKey, issueClientCertificate, type KeyPair } from './certificates.ts';
import { Kube, kubeconfigFor } from './kube.ts';
import { reservePorts } from './ports.ts';
import { ensurePrograms } from './programs.ts';
import { Workspace } from './workspace.ts';

export interface ControlPlane {
  server: string;
  port: number;
  /** A token in `system:masters`. */
  token: string;
  /** The server's certificate, as PEM. It is its own authority. */
  ca: string;
  hasControllers: boolean;
  /** Holds each program's log, as `NAME.log`. */
  folder: string;
  kubeconfig: string;
  kubeconfigPath: string;
  /** A certificate that the API server accepts as `user`. */
  clientCertificate(user: string, groups?: string[]): Promise<KeyPair>;
  /** SIGKILL. The port stays reserved. */
  killApiServer(): Promise<void>;
  startApiServer(): Promise<void>;
  /** Stops everything and deletes the folder. */
  stop(): Promise<void>;
}

export interface ControlPlaneOptions {
  /** The name of the kubeconfig's cluster and context. */
  name?: string;
  /** False leaves out the controller manager and the scheduler, so that objects change only when a test changes them. */
  controllers?: boolean;
  progress?: (step: string) => void;
}

type Ports = Record<'api' | 'etcd' | 'etcdPeer', number>;

/** A real Kubernetes control plane, as plain processes on loopback. No pod runs until a node joins. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { name = 'lab', controllers = true, progress = () => undefined } = options;
  await ensurePrograms(['openssl', 'etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'], progress);
  const { ports, release } = await reservePorts('api', 'etcd', 'etcdPeer');
  const workspace = new Workspace('lab');
  const stop = () => workspace.remove().finally(release);
  try {
    progress('Starting a Kubernetes control plane');
    const { cert: ca } = await createAuthority(workspace.folder);
    const access = { server: `https://127.0.0.1:${ports.api}`, token: randomBytes(16).toString('hex'), ca };
    const kubeconfig = kubeconfigFor({ ...access, name });
    writeFileSync(workspace.path('kubeconfig'), kubeconfig, { mode: 0o600 });
    writeFileSync(workspace.path('tokens.csv'), `${access.token},admin,admin,system:masters\n`, { mode: 0o600 });
    createKey(workspace.path('service-accounts.key'));

    const kube = new Kube(access);
    const startApiServer = async () => {
      workspace.start('kube-apiserver', apiServer(ports, controllers));
      await workspace.ready('kube-apiserver', async () => {
        await kube.text('/readyz');
        await kube.get('/api/v1/namespaces/default');
      });
    };
    workspace.start('etcd', etcd(ports));
    await startApiServer();
    if (controllers) {
      workspace.start('kube-controller-manager', CONTROLLER_MANAGER);
      workspace.start('kube-scheduler', ['kube-scheduler', ...CONTROLLER_FLAGS]);
      await workspace.ready('kube-controller-manager', () =>
        kube.get('/api/v1/namespaces/default/serviceaccounts/default'),
      );
    }
    return {
      ...access,
      port: ports.api,
      hasControllers: controllers,
      folder: workspace.folder,
      kubeconfig,
      kubeconfigPath: workspace.path('kubeconfig'),
      clientCertificate: (user, groups = []) => issueClientCertificate(workspace.folder, user, groups),
      killApiServer: () => workspace.kill('kube-apiserver'),
      startApiServer,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

function etcd(ports: Ports): string[] {
  return [
    'etcd',
    '--data-dir=etcd',
    '--unsafe-no-fsync',
    `--quota-backend-bytes=${4 * 2 ** 30}`,
    // A lone member still sits out an election timeout before it leads.
    '--heartbeat-interval=20',
    '--election-timeout=100',
    `--listen-client-urls=http://127.0.0.1:${ports.etcd}`,
    `--advertise-client-urls=http://127.0.0.1:${ports.etcd}`,
    `--listen-peer-urls=http://127.0.0.1:${ports.etcdPeer}`,
  ];
}

function apiServer(ports: Ports, controllers: boolean): string[] {
  return [
    'kube-apiserver',
    `--etcd-servers=http://127.0.0.1:${ports.etcd}`,
    '--bind-address=127.0.0.1',
    `--secure-port=${ports.api}`,
    // The reconciler refuses a loopback address.
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    '--tls-cert-file=tls.crt',
    '--tls-private-key-file=tls.key',
    '--client-ca-file=tls.crt',
    '--token-auth-file=tokens.csv',
    '--authorization-mode=RBAC',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--service-account-issuer=https://lab.invalid',
    '--service-account-key-file=service-accounts.key',
    '--service-account-signing-key-file=service-accounts.key',
    // With it, a watch that names no resourceVersion, as stern's, waits for a report that etcd 3.4 never sends.
    '--feature-gates=WatchList=false',
    // Every lab node is called at `localhost`, on a port of its own.
    '--kubelet-preferred-address-types=Hostname',
    // This plugin refuses a pod until a controller has made its namespace's default account.
    ...(controllers ? [] : ['--disable-admission-plugins=ServiceAccount']),
  ];
}

const CONTROLLER_FLAGS = [
  '--kubeconfig=kubeconfig',
  '--secure-port=0',
  '--leader-elect=false',
  '--kube-api-qps=500',
  '--kube-api-burst=1000',
];

const CONTROLLER_MANAGER = [
  'kube-controller-manager',
  ...CONTROLLER_FLAGS,
  '--service-account-private-key-file=service-accounts.key',
  '--root-ca-file=tls.crt',
  // Its default is a system folder, which it would create.
  '--flex-volume-plugin-dir=volume-plugins',
  // An emulated node on a busy machine misses heartbeats, and a stand-in sends none. Neither may lose its pods for it.
  '--node-monitor-grace-period=720h',
  '--node-startup-grace-period=720h',
];
