import type { IncomingMessage } from 'node:http';
import { type ErrorCode, Failure, type Issue } from '../../lib/errors.ts';

/** The body of a failed request, and of an ERROR event in a watch. */
export interface Status {
  code?: number;
  message?: string;
  details?: { causes?: { reason?: string; field?: string; message?: string }[]; retryAfterSeconds?: number };
}

const CODES: Record<number, ErrorCode> = {
  400: 'INVALID_INPUT',
  403: 'FORBIDDEN',
  404: 'NOT_FOUND',
  405: 'INVALID_INPUT',
  409: 'CONFLICT',
  413: 'LIMIT_EXCEEDED',
  415: 'INVALID_INPUT',
  422: 'INVALID_INPUT',
};

/** The API server's own refusal. A 401 is UNAVAILABLE: the cluster's credentials are at fault, not the caller's. */
export class ApiError extends Failure {
  readonly status: number;
  /** When the server has asked to be tried again. 0 if it has not. */
  readonly retryAfterMs: number;
  /** The messages of the Status's causes, by their reason, such as `DisruptionBudget`. */
  readonly causes: ReadonlyMap<string | undefined, string>;

  constructor({ code = 500, message = `HTTP ${code}`, details }: Status) {
    const issues: Issue[] = (details?.causes ?? []).map((cause) => ({
      path: cause.field?.split('.') ?? [],
      message: cause.message ?? message,
    }));
    super(CODES[code] ?? 'UNAVAILABLE', explain(code, message), issues);
    this.status = code;
    this.causes = new Map(details?.causes?.map((cause) => [cause.reason, cause.message ?? message]));
    this.retryAfterMs = code === 429 || code >= 500 ? (details?.retryAfterSeconds ?? Number(code === 429)) * 1000 : 0;
  }

  /** Only a Status is quoted: any other body may come from whatever else listens at a user's address. */
  static from(response: IncomingMessage, body: string): ApiError {
    const { message, details } = parseStatus(body);
    const retryAfterSeconds = Number(response.headers['retry-after']) || undefined;
    return new ApiError({ code: response.statusCode, message, details: { retryAfterSeconds, ...details } });
  }
}

/** The connection to the cluster stayed open, but nothing came in time. */
export class ClusterTimeout extends Failure {
  constructor(ms: number) {
    super('UNAVAILABLE', `the cluster did not answer within ${Math.round(ms / 1000)} s`);
  }
}

/** The cluster answers, but the extension API servers of these API versions do not, so their kinds are unknown. */
export class AggregatedApiDown extends Failure {
  constructor(apiVersions: string[]) {
    const remedy = '`kubectl get apiservices` says why';
    super('UNAVAILABLE', `the kind may belong to ${apiVersions.join(' or ')}, whose API server is down: ${remedy}`);
  }
}

function explain(code: number, message: string): string {
  if (code === 401) return "the cluster rejected the gateway's credentials: they may have expired";
  return code === 429 ? `the cluster's API server is too busy, so try again shortly: ${message}` : message;
}

function parseStatus(body: string): Status {
  try {
    const status = JSON.parse(body);
    return status.kind === 'Status' ? status : {};
  } catch {
    return {};
  }
}
