import type { Log } from '../../lib/log.ts';
import type { Plugin } from '../exchange.ts';

export interface Tracing {
  plugin: Plugin;
  /** Sends the spans that are left. */
  stop(): Promise<void>;
}

const PROTOCOLS = ['http/protobuf', 'http/json'];

/**
 * OpenTelemetry traces, if the standard settings ask for them. The SDK is loaded only then. A platform may set those for
 * every pod, so a value that is not supported does not stop the gateway.
 */
export async function startTracing(env: NodeJS.ProcessEnv, log: Log): Promise<Tracing | undefined> {
  const setting = (...names: string[]) => names.map((name) => env[`OTEL_${name}`]?.trim().toLowerCase()).find(Boolean);
  const hasEndpoint = setting('EXPORTER_OTLP_TRACES_ENDPOINT', 'EXPORTER_OTLP_ENDPOINT');
  const exporter = setting('TRACES_EXPORTER') ?? (hasEndpoint ? 'otlp' : 'none');
  if (exporter === 'none' || setting('SDK_DISABLED') === 'true') return undefined;
  const protocol = setting('EXPORTER_OTLP_TRACES_PROTOCOL', 'EXPORTER_OTLP_PROTOCOL') ?? 'http/protobuf';
  if (!exporter.split(/\s*,\s*/).includes('otlp') || !PROTOCOLS.includes(protocol)) {
    log.warn(
      `no traces are sent: OTEL_TRACES_EXPORTER must be otlp, and OTEL_EXPORTER_OTLP_PROTOCOL ${PROTOCOLS.join(' or ')}`,
    );
    return undefined;
  }
  return (await import('./spans.ts')).startSpans(protocol === 'http/json', log);
}
