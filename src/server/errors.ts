import { GraphQLError } from 'graphql';
import { isDatabaseOutage } from '../db/outage.ts';
import { type ErrorCode, Failure, type Issue, reasonOf } from '../lib/errors.ts';
import type { Log } from '../lib/log.ts';

/** One operation, for its log lines. */
export interface Trace {
  requestId: string;
  transport: 'http' | 'sse' | 'ws' | 'mcp' | 'terminal';
}

/** An operation's refusal before any of it ran, with several errors at once. */
export class Rejection extends Error {
  constructor(readonly errors: readonly GraphQLError[]) {
    super('the operation was rejected');
  }
}

export class RateLimited extends Failure {
  constructor(
    limit: string,
    readonly retryAfterSeconds: number,
  ) {
    super('LIMIT_EXCEEDED', `${limit}: try again in ${retryAfterSeconds} s`);
  }
}

/** An error as a client is sent it. */
class FormattedError extends GraphQLError {}

/** Clients know this one by its message or its code, and then send the document's text. */
export function persistedQueryNotFound(): GraphQLError {
  return new FormattedError('PersistedQueryNotFound', { extensions: { code: 'PERSISTED_QUERY_NOT_FOUND' } });
}

export function codeOf(error: GraphQLError): ErrorCode {
  // `formatErrors` has set it.
  return error.extensions.code as ErrorCode;
}

/** The errors that a client is sent for something that was thrown. Each has a code, and none quotes a value. */
export function formatErrors(thrown: unknown, trace: Trace, log: Log): GraphQLError[] {
  const errors = thrown instanceof Rejection ? thrown.errors : [thrown];
  return errors.map(unwrapped).map((error) => {
    if (error instanceof FormattedError) return error;
    const located = error instanceof GraphQLError ? error : undefined;
    const { code, message, issues } = failureOf(error) ?? mask(located?.originalError ?? error, trace, log);
    const extensions = {
      code,
      ...(code === 'INVALID_INPUT' && { issues: issues.length > 0 ? issues : [{ path: [], message }] }),
      ...(error instanceof RateLimited && { retryAfterSeconds: error.retryAfterSeconds }),
      ...(code === 'INTERNAL' && { requestId: trace.requestId }),
    };
    const { source, positions, path } = located ?? {};
    return new FormattedError(message, { source, positions, path, extensions });
  });
}

/** Yoga wraps whatever a plugin throws in an error that points nowhere. */
function unwrapped(error: unknown): unknown {
  return error instanceof GraphQLError && !error.locations && !error.path ? (error.originalError ?? error) : error;
}

function failureOf(error: unknown): Failure | undefined {
  if (error instanceof Failure) return error;
  if (!(error instanceof GraphQLError)) return undefined;
  const { originalError, path } = error;
  if (originalError instanceof Failure) return originalError;
  // With a path it was raised in execution, where only an error about an argument points into the document.
  const isAboutInput = !path || (originalError instanceof GraphQLError && originalError.nodes !== undefined);
  return isAboutInput ? inputFailure(error) : undefined;
}

/** An outage fails many fields of one operation, and a live query meets it again and again. */
const LAST_LOGGED = new WeakMap<Trace, string>();

function mask(error: unknown, trace: Trace, log: Log): Failure {
  const reason = reasonOf(error);
  if (LAST_LOGGED.get(trace) !== reason) log.error({ ...trace, err: error }, 'an operation failed');
  LAST_LOGGED.set(trace, reason);
  if (isDatabaseOutage(error)) return new Failure('UNAVAILABLE', "the gateway's database is out of reach");
  return new Failure('INTERNAL', `something went wrong in the gateway: its log has request ${trace.requestId}`);
}

/** graphql-js quotes the value that it refuses, and with it any kubeconfig or secret that lies beside the fault. */
function inputFailure({ message, originalError, locations }: GraphQLError): Failure {
  const variable = /^Variable "\$(\w+)" got invalid value /.exec(message)?.[1];
  if (variable === undefined) {
    const issue: Issue = { path: [], line: locations?.[0]?.line, message: withoutValues(message) };
    return new Failure('INVALID_INPUT', issue.message, [issue]);
  }
  const reason = originalError?.message ?? '';
  const where = / at "([\w.[\]]+)"; $/.exec(message.slice(0, message.length - reason.length))?.[1] ?? variable;
  const issue: Issue = { path: where.split(/[.[\]]+/).filter(Boolean), message: withoutValues(reason) };
  return new Failure('INVALID_INPUT', `$${where}: ${issue.message}`, [issue]);
}

/** Each way in which graphql-js quotes a value, and what is left of the message. Names of fields and types stay. */
const QUOTATIONS: [RegExp, string][] = [
  [/^(\S+(?: "\w+")? cannot represent [^:]*): .*/s, '$1.'],
  [/^(Expected value of type "[^"]*"), found (?!null\.$).*/s, '$1.'],
  [/^Value ".*" (does not exist in "\w+" enum\.)/s, 'The value $1'],
  [/^(Argument "\w+" has) invalid value .*/s, '$1 an invalid value: a variable in it is null, and may not be.'],
  // A stray quote turns the rest of a string into names and numbers.
  [/^(Syntax Error: .*?(?:String|Name|Int|Float)) ".*/s, '$1.'],
  [/^(Syntax Error: Invalid \w+ escape sequence): .*/s, '$1.'],
];

function withoutValues(message: string): string {
  return QUOTATIONS.reduce((text, [quotation, rest]) => text.replace(quotation, rest), message);
}
