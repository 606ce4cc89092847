import { ApiError } from '../../kube/client/api-error.ts';
import { withoutSecrets } from '../../kube/client/secret-refusal.ts';
import { type Manifest, titleOf, typeOf } from '../../kube/manifests/manifest.ts';
import { Failure } from '../../lib/errors.ts';
import { RunFailure } from '../runs/run.ts';

/** Server-side apply answers 500 to an object that does not fit its schema. */
const SCHEMA_MISMATCH = /^failed to (?:create typed patch object|convert new object) \([^)]*\)[^:]*: /;
/** Before it says what is wrong with a patch, the server quotes all of the patched object. */
const QUOTED_PATCH = /^ *"" is invalid: patch: Invalid value: "[^"\\]*(?:\\.[^"\\]*)*": /;
const MAX_LENGTH = 1000;

/** Does `work` on an object. A failure names the object and its `origin`, and quotes no value of a Secret. */
export async function withWriteErrors<T>(
  { manifest, origin }: { manifest: Manifest; origin: string },
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Failure) || error instanceof RunFailure) throw error;
    const reason = typeOf(manifest) === 'Secret' ? secretReason(error) : reasonOf(error);
    throw new Failure(
      isSchemaMismatch(error) ? 'INVALID_INPUT' : error.code,
      `${origin}: ${titleOf(manifest)}: ${reason}`,
    );
  }
}

export function isSchemaMismatch(error: unknown): boolean {
  return error instanceof ApiError && SCHEMA_MISMATCH.test(error.message);
}

export function isImmutable(error: unknown): boolean {
  return error instanceof ApiError && error.status === 422 && error.message.includes('field is immutable');
}

/** The server quotes a whole pod template before it says what is wrong with it. */
function reasonOf({ message }: Failure): string {
  const text = message
    .replace(SCHEMA_MISMATCH, '')
    .replace(QUOTED_PATCH, '')
    .replace(/^errors:\s*/, '')
    .replace(/\n\s*/g, '; ')
    .replace(/^\S+ "[^"]*" is (?:invalid|forbidden): /, '')
    .replace(/&value\.valueUnstructured\{Value:(.*?)\}/g, '$1');
  return text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH / 2)} … ${text.slice(-MAX_LENGTH / 2)}` : text;
}

/** The names of the fields at fault are safe where it is the server's own validation that names them. */
function secretReason(error: Failure): string {
  const [, unknown] =
    /^(\.[\w.]+): field not declared in schema$/.exec(error.message.replace(SCHEMA_MISMATCH, '')) ?? [];
  if (unknown) return reasonOf(error);
  if (/^Secret "[^"]*" is invalid: /.test(error.message)) {
    const faults = error.issues.map(
      ({ path, message }) =>
        `${path.join('.')} ${/immutable/.test(message) ? 'cannot change' : 'is missing or invalid'}`,
    );
    return [...new Set(faults)].join(', ');
  }
  const safe = withoutSecrets(error, 'the change');
  return safe instanceof Failure ? safe.message : '';
}
