import { decodeJwt, errors, type JWTPayload, type JWTVerifyOptions, jwtVerify } from 'jose';
import { valueAt } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Issuer } from './issuer.ts';
import type { IdentityProvider } from './providers.ts';

/** Whom a token that has been verified stands for. */
export interface Person {
  provider: IdentityProvider;
  name: string;
  groups: string[];
  /** Without an email address that is not verified. */
  claims: JWTPayload;
  expiresAt: Date;
}

/** With a shared secret, anyone who has the public key could sign. */
const ALGORITHMS = ['RS', 'PS', 'ES']
  .flatMap((family) => [256, 384, 512].map((bits) => family + bits))
  .concat('EdDSA', 'Ed25519');
/** For `nbf`, when the issuer's clock is ahead. Expiry is exact. */
const CLOCK_TOLERANCE_SECONDS = 10;
const MAX_NAME_LENGTH = 512;

/** No message quotes any part of a token. */
const refusal = (reason: string) => new Failure('UNAUTHENTICATED', `the token is not valid: ${reason}`);

/** The issuer that a token names, which is yet to be believed. */
export function claimedIssuer(token: string): string | undefined {
  try {
    const { iss } = decodeJwt(token);
    // Google alone may leave out the scheme.
    return iss === 'accounts.google.com' ? `https://${iss}` : iss;
  } catch {
    throw refusal('it is not a JWT');
  }
}

export function unknownIssuer(): Failure {
  return refusal('no identity provider has its issuer, which must be equal to the last slash');
}

export async function verifyToken(token: string, provider: IdentityProvider, issuer: Issuer): Promise<Person> {
  const options = {
    audience: provider.audiences,
    algorithms: ALGORITHMS,
    requiredClaims: ['exp'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };
  const payload = await verifiedPayload(token, issuer, options).catch((error) => {
    throw error instanceof Failure ? error : refusal(explain(error, provider));
  });
  const expiresAt = new Date(Math.min((payload.exp ?? 0) * 1000, 253e12));
  if (expiresAt.getTime() <= Date.now()) throw refusal('it has expired');

  const { email, ...withoutEmail } = payload;
  const claims = [true, 'true'].some((each) => each === payload.email_verified) ? payload : withoutEmail;
  const name = claimAt(claims, provider.usernameClaim);
  if (provider.usernameClaim === 'email' && email !== undefined && name === undefined)
    throw refusal('its email address is not verified (`email_verified`)');
  if (!isName(name)) throw refusal(`its claim \`${provider.usernameClaim}\` is missing, or cannot be a name`);
  const groups = [claimAt(claims, provider.groupsClaim)].flat().filter(isName);
  return { provider, name, groups: [...new Set(groups)].sort(), claims, expiresAt };
}

/** A claim by its name, which may be a URL, or else by a dotted path such as `realm_access.roles`. */
export function claimAt(claims: JWTPayload, name: string): unknown {
  return valueAt(claims, [name]) ?? valueAt(claims, name.split('.'));
}

/** A header loses the spaces around its value, so "alice " would be impersonated as "alice". */
function isName(value: unknown): value is string {
  return (
    typeof value === 'string' &&
    value !== '' &&
    value.length <= MAX_NAME_LENGTH &&
    value === value.trim() &&
    isPrintable(value)
  );
}

/** A token that names no key may have been signed by any of several. */
async function verifiedPayload(token: string, issuer: Issuer, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, issuer.keyFor, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const key of error) {
      const [outcome] = await Promise.allSettled([jwtVerify(token, key, options)]);
      if (outcome.status === 'fulfilled') return outcome.value.payload;
      if (!(outcome.reason instanceof errors.JWSSignatureVerificationFailed)) throw outcome.reason;
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

function explain(error: unknown, { audiences }: IdentityProvider): string {
  if (error instanceof errors.JWTExpired) return 'it has expired';
  if (error instanceof errors.JOSEAlgNotAllowed) return 'it must be signed with a key pair, as by RS256 or ES256';
  if (error instanceof errors.JWKSNoMatchingKey) return 'its issuer does not publish the key that signed it';
  if (error instanceof errors.JWSSignatureVerificationFailed) return 'its signature is wrong';
  if (!(error instanceof errors.JWTClaimValidationFailed)) return 'it is malformed';
  if (error.claim === 'aud') return `its audience is not ${audiences.map((each) => `"${each}"`).join(' or ')}`;
  return error.claim === 'nbf'
    ? 'its time has not come yet (`nbf`)'
    : `its claim \`${error.claim}\` is missing or malformed`;
}
