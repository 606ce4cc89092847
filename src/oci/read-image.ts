import { createHash } from 'node:crypto';
import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';
import { isDigest } from './address.ts';
import type { RegistrySession } from './session.ts';

export interface Image {
  /** Of what the reference names: for an image behind an index, the index. */
  digest: string;
  labels: Record<string, string>;
  /** The TCP ports that it exposes, in ascending order. */
  ports: number[];
}

const MAX_MANIFEST_BYTES = 4 * 2 ** 20;
const MAX_CONFIG_BYTES = 8 * 2 ** 20;
const MAX_INDEXES = 3;

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];
const CONFIG_TYPES = ['application/vnd.oci.image.config.v1+json', 'application/vnd.docker.container.image.v1+json'];

const descriptorSchema = z.object({
  mediaType: z.string().nullish(),
  // Checked here, because it becomes part of a URL.
  digest: z.string().refine(isDigest),
  artifactType: z.string().nullish(),
  platform: z.object({ os: z.string(), architecture: z.string() }).nullish(),
  annotations: z.record(z.string(), z.string()).nullish(),
});
type Descriptor = z.infer<typeof descriptorSchema>;

// Told apart by their fields, since an OCI manifest need not state its media type.
const manifestSchema = z.union([
  z.object({ config: descriptorSchema }),
  z.object({ manifests: z.array(descriptorSchema) }),
]);

const configSchema = z.object({
  config: z
    .object({
      Labels: z.record(z.string(), z.string()).nullish(),
      ExposedPorts: z.record(z.string(), z.unknown()).nullish(),
    })
    .nullish(),
});

/** Reads an image's config by its tag or digest, through any index, and holds each part to its digest. */
export async function readImage(session: RegistrySession, repository: string, reference: string): Promise<Image> {
  const name = `${session.address.host}/${repository}${isDigest(reference) ? '@' : ':'}${reference}`;

  async function read<T>(kind: 'manifests' | 'blobs', wanted: string, schema: z.ZodType<T>) {
    const request =
      kind === 'manifests'
        ? { accept: MANIFEST_TYPES.join(', '), maxBytes: MAX_MANIFEST_BYTES }
        : { accept: '*/*', maxBytes: MAX_CONFIG_BYTES };
    const reply = await session.get(`/v2/${repository}/${kind}/${wanted}`, request);
    if (reply.status === 404 && wanted === reference) throw new Failure('NOT_FOUND', `there is no image ${name}`);
    if (!reply.ok) throw session.failure(reply, `read ${repository}`);
    const content = readJson(schema, reply.body);
    if (!content) throw new Failure('UNAVAILABLE', `${name} is in neither the OCI format nor Docker's schema 2`);
    const promised = [wanted, reply.headers.get('docker-content-digest') ?? ''].find(isDigest);
    const digest = digestOf(reply.body, promised?.split(':')[0]);
    if (promised && promised !== digest) {
      throw new Failure('UNAVAILABLE', `what the registry sent for ${name} does not match its digest ${promised}`);
    }
    return { content, digest };
  }

  const top = await read('manifests', reference, manifestSchema);
  let manifest = top.content;
  for (let indexes = 1; 'manifests' in manifest; indexes++) {
    if (indexes > MAX_INDEXES) throw new Failure('LIMIT_EXCEEDED', `${name} is more than ${MAX_INDEXES} indexes deep`);
    const chosen = chooseImage(manifest.manifests);
    if (!chosen) throw new Failure('INVALID_INPUT', `${name} is an index with no container image in it`);
    manifest = (await read('manifests', chosen.digest, manifestSchema)).content;
  }
  if (!CONFIG_TYPES.includes(manifest.config.mediaType ?? '')) {
    throw new Failure('INVALID_INPUT', `${name} is not a container image, but another artifact, such as a chart`);
  }
  const { config } = (await read('blobs', manifest.config.digest, configSchema)).content;
  return { digest: top.digest, labels: config?.Labels ?? {}, ports: tcpPorts(Object.keys(config?.ExposedPorts ?? {})) };
}

function digestOf(bytes: Buffer, algorithm = 'sha256'): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
}

/** linux/amd64, or else the first for Linux, or else the first. */
function chooseImage(entries: Descriptor[]): Descriptor | undefined {
  const images = entries.filter(isImage);
  const linux = images.filter(({ platform }) => platform?.os === 'linux');
  return linux.find(({ platform }) => platform?.architecture === 'amd64') ?? linux[0] ?? images[0];
}

/** BuildKit lists an attestation as an image of the platform unknown/unknown, with an annotation that says so. */
function isImage({ artifactType, platform, annotations }: Descriptor): boolean {
  const isAttestation = platform?.os === 'unknown' || annotations?.['vnd.docker.reference.type'] !== undefined;
  return !isAttestation && (!artifactType || CONFIG_TYPES.includes(artifactType));
}

/** Each key is `port/tcp`, `port/udp`, or a bare port, which is TCP. */
function tcpPorts(exposed: string[]): number[] {
  const ports = exposed.map((key) => Number(/^(\d+)(?:\/tcp)?$/i.exec(key)?.[1]));
  return [...new Set(ports)].filter((port) => port >= 1 && port <= 65_535).sort((a, b) => a - b);
}
