import { Failure } from '../../lib/errors.ts';
import { ApiError } from './api-error.ts';

/** The parts of a refusal that the API server itself writes, before anything that a policy adds. */
const SAFE_REASONS = [
  /admission webhook "[\w.-]+" denied the request/,
  /failed calling webhook "[\w.-]+"/,
  /ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request/,
  /User "[^"]+" cannot \w+ resource "secrets"/,
  /exceeded quota: [\w.-]+/,
  /unable to create new content in namespace [\w-]+ because it is being terminated/,
  /namespaces "[\w-]+" not found/,
].map(({ source }) => new RegExp(`^(?:secrets "[\\w.-]+" is forbidden: |Internal error occurred: )?(${source})`));

/**
 * A refusal to write a Secret, fit to show. A policy or a webhook may quote any of its values in any encoding, so
 * searching the message for them would not do: only wording that is known is kept.
 */
export function withoutSecrets(error: unknown, what: string): unknown {
  if (!(error instanceof ApiError) || error.status === 401) return error;
  const reason = SAFE_REASONS.map((pattern) => pattern.exec(error.message)?.[1]).find(Boolean);
  const message = reason ?? `HTTP ${error.status}; its message is withheld, since it may quote a value`;
  return new Failure(error.code, `the cluster refused ${what}: ${message}`);
}
