import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import type { Agent } from 'undici';
import { classify, inRange } from './addresses.ts';
import { Failure } from './errors.ts';

interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** The dialer for the admin token's addresses, which may be private, and the one for those that keys supply. */
export class Egress {
  readonly #trusted = new Dialer(['0.0.0.0/0', '::/0']);
  readonly #untrusted: Dialer;

  constructor(allowed: string[]) {
    this.#untrusted = new Dialer(allowed);
  }

  dialer(trusted: boolean): Dialer {
    return trusted ? this.#trusted : this.#untrusted;
  }

  async close(): Promise<void> {
    await Promise.all([this.#trusted.close(), this.#untrusted.close()]);
  }
}

/** Connects to addresses that users supply. A name is judged by what it resolves to for that very connection. */
class Dialer {
  #agent: Promise<Agent> | undefined;

  constructor(private readonly allowed: string[]) {}

  /** Refuses a URL whose host is an address that may not be dialled. Node looks up no address, so `lookup` cannot. */
  check({ hostname }: URL): void {
    const host = hostname.replace(/^\[|\]$/g, '');
    const refusal = isIP(host) ? this.#refusal(host, host) : undefined;
    if (refusal) throw refusal;
  }

  readonly lookup: LookupFunction = (host, options, answer) => {
    lookup(host, { ...options, all: true }, (error, found = []) => {
      const allowed = found.filter(({ address }) => !this.#refusal(host, address));
      const [first] = allowed;
      if (!first) answer(error ?? this.#refusal(host, found[0]?.address ?? '0.0.0.0') ?? null, []);
      else if (options.all) answer(null, allowed);
      else answer(null, first.address, first.family);
    });
  };

  /** Follows no redirect. A caller that wants to follow one calls this again, so the new address is checked too. */
  readonly fetch = async (url: URL, request: Request): Promise<Response> => {
    this.check(url);
    const undici = await import('undici');
    this.#agent ??= Promise.resolve(new undici.Agent({ connect: { lookup: this.lookup } }));
    try {
      const response = await undici.fetch(url, { ...request, redirect: 'manual', dispatcher: await this.#agent });
      // Node's own Response is an older undici's.
      return response as unknown as Response;
    } catch (error) {
      throw error instanceof Error && error.cause instanceof Failure ? error.cause : error;
    }
  };

  async close(): Promise<void> {
    await (await this.#agent)?.destroy();
  }

  /** The message leaves out what a name resolves to, since that would let a key map the gateway's network. */
  #refusal(host: string, address: string): Failure | undefined {
    const kind = classify(address);
    if (kind === 'public' || (kind === 'private' && this.allowed.some((range) => inRange(address, range)))) return;
    const reason =
      kind === 'private'
        ? "a loopback or private address: the gateway's operator can allow its range in FAIRLEAD_EGRESS_ALLOW"
        : 'a link-local, multicast or metadata address, which the gateway never connects to';
    return new Failure('FORBIDDEN', `${host} is ${reason}`);
  }
}
