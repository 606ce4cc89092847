import { z } from 'zod';
import { Failure, reasonOf, systemCode } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';

/** The provider says that the credential itself is bad or has expired, so a refresh may help. */
export class CredentialRejected extends Failure {
  constructor(message: string) {
    super('UNAVAILABLE', message);
  }
}

/** One request to a provider: its deadline, and failures that hold none of its secrets. */
export class ProviderRequest {
  readonly signal: AbortSignal;
  readonly #secrets: string[];

  constructor(
    private readonly provider: string,
    private readonly timeoutMs: number,
    secrets: (string | undefined)[],
  ) {
    this.signal = AbortSignal.timeout(timeoutMs);
    this.#secrets = secrets.filter((secret): secret is string => Boolean(secret));
  }

  /** Sends the request, and follows no redirect. `json` is undefined if the answer is not JSON. */
  async send(url: string | URL, init: RequestInit): Promise<{ status: number; json: unknown }> {
    try {
      const response = await fetch(url, { ...init, redirect: 'manual', signal: this.signal });
      return { status: response.status, json: readJson(z.unknown(), await response.text()) };
    } catch (error) {
      throw this.unreachable(error);
    }
  }

  /** The provider's words, fit to show. Whatever looks like a token goes too, since an echo may be cut or encoded. */
  quote(words: string): string {
    return this.#secrets
      .reduce((text, secret) => text.replaceAll(secret, '…'), words)
      .replace(/[\w+/=%-]{20,}/g, (run) => (/^[A-Za-z]{1,50}$|^[a-z_]{1,30}$/.test(run) ? run : '…'))
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim()
      .slice(0, 300);
  }

  /** The failure for a request that got no answer. */
  unreachable(error: unknown): Failure {
    const what = this.signal.aborted
      ? `did not answer within ${this.timeoutMs / 1000} s`
      : `could not be reached (${systemCode(error) ?? this.quote(reasonOf(error))})`;
    return new Failure('UNAVAILABLE', `${this.provider} ${what}: check the gateway's network, and try again`);
  }

  /** The failure for an answer that does not say whether the credential is good. */
  unexpected(status: number, words = ''): Failure {
    const said = this.quote(words);
    const answer = `${this.provider} answered HTTP ${status}${said && ` (${said})`}`;
    return new Failure('UNAVAILABLE', `${answer}${adviceFor(status)}`);
  }
}

function adviceFor(status: number): string {
  if (status < 300) return ", but not in its documented form: check the gateway's cloud endpoints";
  if (status < 400) return ", a redirect, which is never followed: check the gateway's cloud endpoints";
  if (status === 429 || status >= 500) return ': try again later';
  return ": check the account, and the gateway's cloud endpoints";
}
