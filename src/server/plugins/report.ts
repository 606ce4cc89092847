import type { Log } from '../../lib/log.ts';
import { codeOf } from '../errors.ts';
import type { Exchange } from '../exchange.ts';
import type { Metrics } from '../metrics.ts';

/** What may be told of an operation: nothing of its text or variables, which may hold secrets. */
export function describe({ operation, session }: Exchange) {
  const { operation: type, name } = operation?.definition ?? {};
  return { type, name: name?.value.slice(0, 100), caller: session?.caller.id };
}

/** Logs and counts an operation when it ends. */
export function report(exchange: Exchange, metrics: Metrics, log: Log): void {
  exchange.onEnd((errors, wasRefused) => {
    const [{ trace }, { run }] = [exchange.client, exchange];
    const [about, code] = [describe(exchange), errors?.[0] ? codeOf(errors[0]) : 'OK'];
    const ms = run && !wasRefused ? performance.now() - run.startedAt : undefined;
    metrics.noteOperation(trace.transport, code, about.type, run?.isStream ? undefined : ms);
    log.info({ ...trace, ...about, code, ms: ms && Math.round(ms) }, 'operation');
  });
}
