import { createHash } from 'node:crypto';
import { createServer } from 'node:https';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../../lab/certificates.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { type Answer, basicHeader, type Script, startStandIn } from '../../lab/stand-in-registry.ts';
import { Workspace } from '../../lab/workspace.ts';
import { Failure } from '../../src/lib/errors.ts';
import { parseAddress } from '../../src/oci/address.ts';
import { type Fetch, RegistryClient, type RegistryOptions } from '../../src/oci/client.ts';

const LOGIN = { username: 'me', password: 'hunter2' };
const BASIC = basicHeader(LOGIN);

const failure = (code: string, text: string) => ({ code, message: expect.stringContaining(text) });
const challenge = (header: string | string[]) => ({ status: 401, headers: { 'www-authenticate': header } });
const redirect = (location: string) => ({ status: 307, headers: { location } });
const page = (tags: string[], next?: string): Answer => ({
  body: { tags },
  headers: next ? { link: `<${next}>; rel="next"` } : {},
});

function clientOf(address: string, options: Partial<RegistryOptions> = {}) {
  return new RegistryClient(parseAddress('url', address), LOGIN, { fetch, timeoutMs: 3_600_000, ...options });
}

/** A client whose requests all go to one stand-in, whatever their host. `sent` has each URL and its Authorization. */
async function scripted(script: Script, options: Partial<RegistryOptions> = {}, address = 'registry.test') {
  const server = await startStandIn(script);
  onTestFinished(server.stop);
  const sent: string[] = [];
  const toStandIn: Fetch = (url, init) => {
    sent.push(`${url.href} ${init.headers?.authorization ?? '-'}`);
    return fetch(server.origin + url.pathname + url.search, init);
  };
  return { client: clientOf(address, { fetch: toStandIn, ...options }), sent };
}

/** `script` behind a Bearer challenge. The token server is any host's /token. */
function withTokens(script: Script, realm = 'https://auth.test/token'): Script {
  return (asked, response) => {
    if (asked.url.pathname === '/token') return { body: { access_token: 'secret-token' } };
    if (asked.headers.authorization || !asked.url.pathname.startsWith('/v2/')) return script(asked, response);
    return challenge(['Basic realm="a, b"', `bearer REALM="${realm}"`]);
  };
}

describe('dialling', () => {
  test('Docker Hub is asked at its API host, and for an official image under library', async () => {
    const { client, sent } = await scripted(
      withTokens(() => page(['1'])),
      {},
      'docker.io',
    );
    expect(await client.tags('nginx')).toEqual(['1']);
    expect(sent).toEqual([
      'https://registry-1.docker.io/v2/library/nginx/tags/list -',
      `https://auth.test/token?scope=repository%3Alibrary%2Fnginx%3Apull&account=me ${BASIC}`,
      'https://registry-1.docker.io/v2/library/nginx/tags/list Bearer secret-token',
    ]);
  });

  test.each([
    ['localhost:5000', ['https:', 'http:']],
    ['127.1.2.3:5000', ['https:', 'http:']],
    ['[::1]:5000', ['https:', 'http:']],
    ['registry.test', ['https:']],
    ['127.0.0.1.registry.test', ['https:']],
    ['http://registry.test', ['http:']],
  ])('%s is tried over %j', async (address, expected) => {
    const tried: string[] = [];
    const broken: Fetch = async ({ protocol }) => {
      tried.push(protocol);
      throw new TypeError('fetch failed', { cause: new Error('no route') });
    };
    await expect(clientOf(address, { fetch: broken }).verify()).rejects.toMatchObject(
      failure('UNAVAILABLE', 'no route'),
    );
    expect(tried).toEqual(expected);
  });

  test('an untrusted certificate on loopback is reported, not passed over for plain HTTP', async () => {
    const workspace = new Workspace('oci');
    onTestFinished(() => workspace.remove());
    const server = createServer(await createAuthority(workspace.folder));
    onTestFinished(() => void server.close());
    const client = clientOf(`127.0.0.1:${await listenOnLoopback(server)}`);
    await expect(client.verify()).rejects.toMatchObject(failure('UNAVAILABLE', 'certificate'));
  });

  test('a Failure from fetch passes through, wrapped or not', async () => {
    const refusal = new Failure('FORBIDDEN', 'that address is not allowed');
    for (const error of [refusal, new TypeError('fetch failed', { cause: refusal })]) {
      await expect(clientOf('localhost', { fetch: () => Promise.reject(error) }).verify()).rejects.toBe(refusal);
    }
  });

  test.each(['', '../other', 'a/../../b', 'a?n=1', 'a#b', 'a%2Fb', '/a', 'a b'])(
    '%j never reaches a URL',
    async (text) => {
      const { client, sent } = await scripted(() => page([]), {}, 'registry.test/team');
      await expect(client.tags(text)).rejects.toMatchObject(failure('INVALID_INPUT', 'repository: '));
      await expect(client.image('app', text)).rejects.toMatchObject(failure('INVALID_INPUT', 'reference: '));
      expect(sent).toEqual([]);
    },
  );
});

describe('a login or token', () => {
  test('follows a redirect within the registry, but not to another origin or back from it', async () => {
    const hops: Record<string, Answer> = {
      '/v2/app/tags/list': redirect('/moved'),
      '/moved': redirect('https://registry.test:8443/away'),
      '/away': redirect('https://registry.test/back'),
    };
    const { client, sent } = await scripted(withTokens(({ url }) => hops[url.pathname] ?? page(['1'])));
    expect(await client.tags('app')).toEqual(['1']);
    expect(sent.slice(3)).toEqual([
      'https://registry.test/moved Bearer secret-token',
      'https://registry.test:8443/away -',
      'https://registry.test/back -',
    ]);
  });

  test.each([
    ['challenges', challenge('Basic')],
    ['accepts anyone', {}],
  ])('is neither given to nor verified by a redirect target that %s', async (_, answer) => {
    const { client, sent } = await scripted(({ url }) =>
      url.pathname === '/v2/' ? redirect('//other.test/') : answer,
    );
    await expect(client.verify()).rejects.toMatchObject(failure('UNAVAILABLE', 'redirected to https://other.test'));
    expect(sent).toEqual(['https://registry.test/v2/ -', 'https://other.test/ -']);
  });

  test('is not verified by a token from where its token server redirected', async () => {
    const script: Script = ({ url }) => (url.pathname === '/old' ? redirect('https://other.test/token') : {});
    const { client, sent } = await scripted(withTokens(script, 'https://auth.test/old'));
    await expect(client.verify()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(sent.at(-1)).toBe('https://other.test/token -');
  });

  test.each([
    ['a plain HTTP realm', 'http://auth.test/token', undefined],
    ['a realm that is not allowed', 'https://auth.test/token', 'registry.test'],
    ['a registry that is not allowed, though its realm is', 'https://auth.test/token', 'auth.test'],
  ])('does not go to %s', async (_, realm, allowed) => {
    const options = allowed ? { mayReceiveLogin: ({ host }: URL) => host === allowed } : {};
    const { client, sent } = await scripted(
      withTokens(() => ({}), realm),
      options,
    );
    await expect(client.verify()).rejects.toMatchObject(failure('FORBIDDEN', 'was not sent'));
    expect(sent).toEqual(['https://registry.test/v2/ -']);
  });

  test('is renewed when it expires between pages', async () => {
    let issued = 0;
    const { client } = await scripted(({ url, headers }) => {
      if (url.pathname === '/token') return { body: { token: `t${++issued}` } };
      if (headers.authorization !== `Bearer t${url.search ? 2 : 1}`) return challenge('Bearer realm="/token"');
      return url.search ? page(['2']) : page(['1'], '?last=1');
    });
    expect([await client.tags('app'), issued]).toEqual([['1', '2'], 2]);
  });
});

describe('a server that misbehaves', () => {
  const many = (start: string) => Array.from({ length: 30_000 }, (_, index) => `${start}-${index}`);
  const onward = (url: URL) => `?last=${Number(url.searchParams.get('last')) + 1}`;

  test.each<[string, string, Script]>([
    ['UNAVAILABLE', 'repeats its pages', () => page([], '?last=a')],
    ['UNAVAILABLE', 'repeats its pages', ({ url }) => page(['a'], onward(url))],
    ['UNAVAILABLE', 'goes on at another address', () => page(['a'], 'https://other.test/v2/app/tags/list')],
    ['UNAVAILABLE', 'HTTP 404', ({ url }) => (url.search ? { status: 404 } : page(['a'], onward(url)))],
    ['LIMIT_EXCEEDED', 'more than 1000 pages', ({ url }) => page([], onward(url))],
    ['LIMIT_EXCEEDED', 'more than 100000 names', ({ url }) => page(many(url.search), onward(url))],
    ['LIMIT_EXCEEDED', 'more than 16 MiB', (_, response) => void response.write(Buffer.alloc(17 * 2 ** 20))],
    ['LIMIT_EXCEEDED', 'HTTP 429', () => ({ status: 429 })],
    ['UNAVAILABLE', 'redirected more than 5 times', () => redirect('/again')],
    ['UNAVAILABLE', 'not an HTTP address', () => redirect('data:,{}')],
    ['UNAVAILABLE', 'not an HTTP address', () => challenge('Bearer realm="data:,{}"')],
    ['UNAVAILABLE', 'neither a Basic nor a Bearer', () => challenge('Negotiate')],
    ['UNAVAILABLE', "not in a registry's form", () => ({ body: '<html>' })],
    [
      'UNAVAILABLE',
      'with no token',
      ({ url }) => (url.search ? { body: { token: 'a\nb' } } : challenge('Bearer realm=/t')),
    ],
  ])('ends with %s: %s', async (code, text, script) => {
    const { client } = await scripted(script);
    await expect(client.tags('app')).rejects.toMatchObject(failure(code, text));
  });

  test.each<[string, Script]>([
    ['before its headers', () => undefined],
    ['within its body', (_, response) => void response.write('{')],
  ])('is given up on when it falls silent %s', async (_, script) => {
    const { client } = await scripted(script, { timeoutMs: 200 });
    await expect(client.repositories()).rejects.toMatchObject(failure('UNAVAILABLE', 'within 0.2 s'));
  });

  test.each([{ status: 404 }, { headers: { 'content-type': 'text/html' } }])(
    'is no registry if it answers %j',
    async (answer) => {
      const { client } = await scripted(() => answer);
      await expect(client.verify()).rejects.toMatchObject(failure('INVALID_INPUT', 'not an image registry'));
    },
  );

  const errors = (message: string) => ({ errors: [{ code: 'DENIED', message, detail: 'private' }] });
  test.each([
    [errors('quota is used up'), 'HTTP 403, DENIED: quota is used up'],
    [errors('x'.repeat(201)), 'HTTP 403, DENIED'],
    [errors('wrong password hunter2'), 'HTTP 403, DENIED'],
    [errors(`got ${BASIC}`), 'HTTP 403, DENIED'],
    [errors('got secret-token'), 'HTTP 403, DENIED'],
    [{ message: 'private' }, 'HTTP 403'],
    ['private', 'HTTP 403'],
  ])("is quoted only in a registry's own short errors (%#)", async (body, said) => {
    const { client } = await scripted(withTokens(() => ({ status: 403, body })));
    const message = `registry.test refused to let this login list tags (${said})`;
    await expect(client.tags('app')).rejects.toMatchObject({ code: 'FORBIDDEN', message });
  });
});

describe('an image', () => {
  const parts = new Map<string, string>();
  function store(content: object): string {
    const text = JSON.stringify(content);
    const digest = `sha256:${createHash('sha256').update(text).digest('hex')}`;
    parts.set(digest, text);
    return digest;
  }
  const manifest = (name: string, mediaType = 'application/vnd.oci.image.config.v1+json') =>
    store({ config: { mediaType, digest: store({ config: { Labels: { name } } }) } });
  const entry = (os: string, architecture: string) => ({
    digest: manifest(`${os}/${architecture}`),
    platform: { os, architecture },
  });
  const index = (...manifests: object[]) => store({ manifests });
  const serve: Script = ({ url }) => ({ body: parts.get(url.pathname.split('/').at(-1) ?? '') });

  test('with no linux/amd64 is read from its first Linux image, through nested indexes', async () => {
    const digest = index({
      digest: index(entry('unknown', 'unknown'), entry('windows', 'amd64'), entry('linux', 'arm64')),
    });
    const { client } = await scripted(serve);
    expect(await client.image('app', digest)).toEqual({ digest, labels: { name: 'linux/arm64' }, ports: [] });
  });

  test.each([
    ['INVALID_INPUT', 'no container image in it', index(entry('unknown', 'unknown'))],
    ['INVALID_INPUT', 'not a container image', manifest('chart', 'application/vnd.cncf.helm.config.v1+json')],
    ['UNAVAILABLE', 'neither the OCI format', store({ schemaVersion: 1, fsLayers: [] })],
    ['UNAVAILABLE', 'neither the OCI format', index({ digest: '../../other/manifests/1' })],
    ['LIMIT_EXCEEDED', 'indexes deep', [1, 2, 3, 4].reduce((digest) => index({ digest }), manifest('deep'))],
  ])('is refused with %s: %s', async (code, text, digest) => {
    const { client } = await scripted(serve);
    await expect(client.image('app', digest)).rejects.toMatchObject(failure(code, text));
  });

  test.each(['/manifests/', '/blobs/'])('is refused if what is under %s does not match its digest', async (kind) => {
    const { client } = await scripted((asked, response) => ({
      body: `${serve(asked, response)?.body}${asked.url.pathname.includes(kind) ? ' ' : ''}`,
    }));
    await expect(client.image('app', manifest('a'))).rejects.toMatchObject(failure('UNAVAILABLE', 'does not match'));
  });

  test('is refused if its tag comes with the digest of something else', async () => {
    const { client } = await scripted(() => ({
      body: parts.get(manifest('a')),
      headers: { 'docker-content-digest': manifest('b') },
    }));
    await expect(client.image('app', '1')).rejects.toMatchObject(failure('UNAVAILABLE', 'does not match'));
  });
});
