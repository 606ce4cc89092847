import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { CredentialRejected, ProviderRequest } from './failures.ts';
import { PROVIDER_NAMES } from './secret.ts';

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

/** Where requests go. `endpoint` is the operator's override, and beats the rest. */
export interface AwsTarget {
  region: string;
  fips?: boolean;
  dualStack?: boolean;
  endpoint?: string;
  timeoutMs: number;
}

/** An AWS error with its exception's name, so that a caller can ignore those that it expects. */
class AwsFailure extends Failure {
  constructor(
    readonly exception: string,
    { code, message }: Failure,
  ) {
    super(code, message);
  }
}

const BAD_KEY = /^(InvalidClientTokenId|UnrecognizedClient|InvalidSignature|SignatureDoesNotMatch|ExpiredToken)/;
const sdkErrorSchema = z.object({
  name: z.string(),
  message: z.string(),
  $metadata: z.object({ httpStatusCode: z.number() }),
});

/** Every setting is given, since the SDK looks for a missing one in the environment, ~/.aws and the metadata service. */
export function clientSettings(keys: AwsKeys, { region, fips = false, dualStack = false, endpoint }: AwsTarget) {
  // On Node 20 the SDK prints a notice about its future releases into the gateway's JSON log.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const { accessKeyId, secretAccessKey, sessionToken } = keys;
  return {
    credentials: { accessKeyId, secretAccessKey, sessionToken },
    region,
    endpoint,
    ignoreConfiguredEndpointUrls: true,
    useFipsEndpoint: fips && !endpoint,
    useDualstackEndpoint: dualStack && !endpoint,
    defaultsMode: 'legacy' as const,
    retryMode: 'standard',
    maxAttempts: 3,
    authSchemePreference: ['sigv4'],
    sigv4aSigningRegionSet: [region],
    disableClockSkewCorrection: false,
    userAgentAppId: 'fairlead',
  };
}

/**
 * Sends one command under the deadline, and closes its client. `permission` is what the command needs, and `send`
 * gives undefined for an answer that lacks what it should hold.
 */
export async function sendToAws<Client extends { destroy(): void }, T>(
  request: { Client: new (settings: ReturnType<typeof clientSettings>) => Client; keys: AwsKeys; target: AwsTarget },
  permission: string,
  send: (client: Client, options: { abortSignal: AbortSignal }) => Promise<T | undefined>,
): Promise<T> {
  const { Client, keys, target } = request;
  const call = new ProviderRequest(PROVIDER_NAMES.AWS, target.timeoutMs, [keys.secretAccessKey, keys.sessionToken]);
  const client = new Client(clientSettings(keys, target));
  const answer = await send(client, { abortSignal: call.signal })
    .catch((error: unknown) => {
      throw failureOf(call, error, permission, target.region);
    })
    .finally(() => client.destroy());
  if (answer === undefined) throw call.unexpected(200);
  return answer;
}

function failureOf(call: ProviderRequest, error: unknown, permission: string, region: string): Failure {
  const answer = sdkErrorSchema.safeParse(error).data;
  if (!answer || call.signal.aborted) return call.unreachable(error);
  const { name, message, $metadata } = answer;
  if (/^Signature (expired|not yet current)/.test(message)) {
    return new Failure('UNAVAILABLE', "AWS refused the request's time: set the gateway's clock right");
  }
  if (BAD_KEY.test(name)) {
    return new CredentialRejected(
      `AWS rejected the access key (${call.quote(name)}): update the credential with an active key, ` +
        `or enable the region ${region} if the account has not`,
    );
  }
  if (name.startsWith('AccessDenied')) {
    return new Failure('FORBIDDEN', `AWS denied the request: allow the credential ${permission}`);
  }
  // For a body that it cannot parse, the SDK's message quotes the body.
  const words = /^(Syntax)?Error$|^Unknown/.test(name) ? '' : `${name}: ${message}`;
  return new AwsFailure(name, call.unexpected(name.startsWith('Throttling') ? 429 : $metadata.httpStatusCode, words));
}

/** The result, or undefined if AWS answers with `exception`. */
export async function unlessAws<T>(work: Promise<T>, exception: string): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof AwsFailure && error.exception === exception) return undefined;
    throw error;
  }
}
