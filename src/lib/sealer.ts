import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { Failure } from './errors.ts';

const CIPHER = 'aes-256-gcm';

/**
 * Seals secrets for storage, as `keyId.nonce.ciphertext.tag` in base64url. `context` is `table.column id`, and is
 * authenticated, so a sealed value that is copied to another row or column does not open.
 */
export class Sealer {
  readonly keyId: string;
  readonly #key: Buffer;

  constructor(secretKey: string) {
    const derive = (purpose: string, bytes: number) => Buffer.from(hkdfSync('sha256', secretKey, '', purpose, bytes));
    this.#key = derive('fairlead sealing key', 32);
    this.keyId = derive('fairlead key id', 6).toString('base64url');
  }

  seal(context: string, text: string): string {
    const nonce = randomBytes(12);
    const cipher = createCipheriv(CIPHER, this.#key, nonce).setAAD(Buffer.from(context));
    const body = Buffer.concat([cipher.update(text), cipher.final()]);
    return [this.keyId, ...[nonce, body, cipher.getAuthTag()].map((part) => part.toString('base64url'))].join('.');
  }

  sealJson(context: string, value: unknown): string {
    return this.seal(context, JSON.stringify(value));
  }

  /** Only `sealJson` can have written a value that opens, so the caller knows its type from the context. */
  openJson<T>(context: string, sealed: string): T {
    return JSON.parse(this.open(context, sealed));
  }

  open(context: string, sealed: string): string {
    const [keyId, ...parts] = sealed.split('.');
    const [nonce, body, tag] = parts.map((part) => Buffer.from(part, 'base64url'));
    if (keyId !== this.keyId || !nonce || !body || !tag) {
      throw new Failure('UNAVAILABLE', 'FAIRLEAD_SECRET_KEY is not the key that the stored secrets were sealed with');
    }
    const decipher = createDecipheriv(CIPHER, this.#key, nonce, { authTagLength: 16 });
    decipher.setAAD(Buffer.from(context)).setAuthTag(tag);
    return Buffer.concat([decipher.update(body), decipher.final()]).toString();
  }
}
