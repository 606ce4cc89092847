import { createHash } from 'node:crypto';
import { readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import type { Login } from '../src/lib/login.ts';
import { createAuthority, type KeyPair } from './certificates.ts';
import { busyboxRoot } from './guest-disk.ts';
import { GuestPackages } from './guest-packages.ts';
import { basicHeader, type StandIn, signToken, startTokenServer, TOKEN_PARTIES } from './stand-in-registry.ts';
import { run, Workspace } from './workspace.ts';

export interface RegistryOptions {
  /** bcrypt lines. */
  htpasswd?: string;
  login?: Login;
  /** Whether `login` is given to a token server, as at the hosted registries, instead of to the registry. */
  tokens?: boolean;
  /** How many repositories make a page. */
  pageSize?: number;
}

export interface LabImage {
  labels?: Record<string, string>;
  /** A number is TCP; text is as in a Dockerfile's EXPOSE, such as `53/udp`. */
  ports?: (number | string)[];
  /** With a command the image holds busybox, and a pod can run it. */
  command?: string[];
  /** Puts it in an index, after an attestation and an empty image for arm64. */
  index?: boolean;
  format?: keyof typeof MEDIA_TYPES;
}

export interface LabRegistry {
  /** `127.0.0.1:PORT`. */
  host: string;
  /** What the token server was asked, if there is one. */
  tokenRequests: StandIn['requests'];
  /** From the next request on, only this login is accepted. The images stay. */
  setLogin(login: Login): Promise<void>;
  /** Returns the digest of the manifest, or of the index. */
  push(repository: string, tag: string, image?: LabImage): Promise<string>;
  stop(): Promise<void>;
}

const MEDIA_TYPES = {
  oci: {
    index: 'application/vnd.oci.image.index.v1+json',
    manifest: 'application/vnd.oci.image.manifest.v1+json',
    config: 'application/vnd.oci.image.config.v1+json',
    layer: 'application/vnd.oci.image.layer.v1.tar',
  },
  docker: {
    index: 'application/vnd.docker.distribution.manifest.list.v2+json',
    manifest: 'application/vnd.docker.distribution.manifest.v2+json',
    config: 'application/vnd.docker.container.image.v1+json',
    layer: 'application/vnd.docker.image.rootfs.diff.tar',
  },
};

const EMPTY_TAR = Buffer.alloc(1024);

/** A real image registry on a loopback port, over plain HTTP. With `login` or `htpasswd` it asks for a password. */
export async function startRegistry(port: number, options: RegistryOptions = {}): Promise<LabRegistry> {
  const packages = await GuestPackages.ensure(() => undefined);
  const workspace = new Workspace('registry');
  const host = `127.0.0.1:${port}`;
  let { login } = options;
  let tokenServer: StandIn | undefined;
  let authority: KeyPair | undefined;
  let auth: object | undefined;
  let busybox: Promise<Buffer> | undefined;
  let changes = 0;

  const writePasswords = (lines: string) => {
    const draft = workspace.path('htpasswd.new');
    writeFileSync(draft, lines);
    // The registry reads the file again when its time differs, which two quick writes would not ensure.
    utimesSync(draft, 0, ++changes);
    renameSync(draft, workspace.path('htpasswd'));
  };
  const setLogin = async (next: Login) => {
    if (!auth) throw new Error('this registry was started without a login');
    writePasswords(await htpasswdLine(next));
    login = next;
  };
  const push = async (repository: string, tag: string, image: LabImage = {}) => {
    const token = authority && signToken(authority, TOKEN_PARTIES.service, [`repository:${repository}:pull,push`]);
    const authorization = token ? `Bearer ${token}` : login && basicHeader(login);
    if (image.command) busybox ??= busyboxLayer(packages, workspace);
    const layer = (image.command && (await busybox)) ?? EMPTY_TAR;
    return pushImage(new Uploader(`http://${host}/v2/${repository}`, authorization), tag, image, layer);
  };
  const stop = async () => {
    await Promise.all([workspace.remove(), tokenServer?.stop()]);
  };

  try {
    if (options.tokens) {
      authority = await createAuthority(workspace.folder);
      tokenServer = await startTokenServer(authority, () => login);
      auth = { token: { ...TOKEN_PARTIES, realm: `${tokenServer.origin}/token`, rootcertbundle: 'tls.crt' } };
    } else if (login || options.htpasswd) {
      writePasswords(login ? await htpasswdLine(login) : (options.htpasswd ?? ''));
      auth = { htpasswd: { realm: 'lab', path: workspace.path('htpasswd') } };
    }
    const config = {
      version: '0.1',
      storage: { filesystem: { rootdirectory: workspace.path('storage') }, delete: { enabled: true } },
      http: { addr: host },
      catalog: { maxentries: options.pageSize ?? 1000 },
      auth,
    };
    writeFileSync(workspace.path('registry.yaml'), stringify(config));
    workspace.start('registry', [packages.file('bin/docker-registry'), 'serve', 'registry.yaml']);
    await workspace.ready('registry', async () => (await fetch(`http://${host}/v2/`)).text());
    return { host, tokenRequests: tokenServer?.requests ?? [], setLogin, push, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The registry takes only bcrypt, which Node lacks and every Debian's perl has. The cost is the lowest there is. */
async function htpasswdLine({ username, password }: Login): Promise<string> {
  const script = 'local $/; print crypt(<STDIN>, q($2b$04$fairleadfairleadfairle))';
  const hash = await run('perl', ['-e', script], { input: password });
  if (!hash.startsWith('$2b$')) throw new Error("this machine's crypt(3) has no bcrypt");
  return `${username}:${hash}\n`;
}

async function busyboxLayer(packages: GuestPackages, workspace: Workspace): Promise<Buffer> {
  const [root, archive] = [workspace.path('layer'), workspace.path('layer.tar')];
  await busyboxRoot(packages, root);
  await run('tar', ['--create', '--owner=0', '--group=0', '--file', archive, '.'], { cwd: root });
  return readFileSync(archive);
}

async function pushImage(uploader: Uploader, tag: string, image: LabImage, layer: Buffer): Promise<string> {
  const types = MEDIA_TYPES[image.format ?? 'oci'];
  const pushFor = async (platform: object, config: object, tar: Buffer, reference?: string) => {
    const layers = [await uploader.blob(types.layer, tar)];
    const file = { ...platform, config, rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) } };
    const manifest = { config: await uploader.blob(types.config, Buffer.from(JSON.stringify(file))), layers };
    return { ...(await uploader.manifest(types.manifest, manifest, reference)), platform };
  };

  const exposed = image.ports?.map((port) => [typeof port === 'number' ? `${port}/tcp` : port, {}]);
  const config = {
    Env: ['PATH=/bin'],
    Cmd: image.command,
    Labels: image.labels,
    ExposedPorts: exposed && Object.fromEntries(exposed),
  };
  const amd64 = await pushFor({ os: 'linux', architecture: 'amd64' }, config, layer, image.index ? undefined : tag);
  if (!image.index) return amd64.digest;

  const annotations = { 'vnd.docker.reference.type': 'attestation-manifest' };
  const attestation = { ...(await pushFor({ os: 'unknown', architecture: 'unknown' }, {}, EMPTY_TAR)), annotations };
  const arm64 = await pushFor({ os: 'linux', architecture: 'arm64' }, {}, EMPTY_TAR);
  return (await uploader.manifest(types.index, { manifests: [attestation, arm64, amd64] }, tag)).digest;
}

/** Writes to one repository by the registry's HTTP API. Each upload returns its descriptor. */
class Uploader {
  constructor(
    private readonly base: string,
    private readonly authorization: string | undefined,
  ) {}

  async blob(mediaType: string, bytes: Buffer) {
    const descriptor = describe(mediaType, bytes);
    const upload = new URL((await this.#send('POST', `${this.base}/blobs/uploads/`)).get('location') ?? '', this.base);
    upload.searchParams.set('digest', descriptor.digest);
    await this.#send('PUT', upload.href, bytes);
    return descriptor;
  }

  async manifest(mediaType: string, fields: object, tag?: string) {
    const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
    const descriptor = describe(mediaType, bytes);
    await this.#send('PUT', `${this.base}/manifests/${tag ?? descriptor.digest}`, bytes, mediaType);
    return descriptor;
  }

  async #send(method: string, url: string, bytes?: Buffer, type = 'application/octet-stream'): Promise<Headers> {
    const headers = { 'content-type': type, ...(this.authorization && { authorization: this.authorization }) };
    const response = await fetch(url, { method, headers, body: bytes && new Uint8Array(bytes) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${url} gave ${response.status}: ${text}`);
    return response.headers;
  }
}

function describe(mediaType: string, bytes: Buffer) {
  return { mediaType, size: bytes.length, digest: `sha256:${createHash('sha256').update(bytes).digest('hex')}` };
}
