import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Runners } from '../features/infra/runners.ts';
import { Failure } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';
import { processSchema, reportSchema } from '../tofu/protocol.ts';
import { bearerToken } from './transports/tokens.ts';

/** A report can hold a plan, and the state twice over. Those of an EKS cluster come to under 1 MB. */
const MAX_BYTES = 32 * 2 ** 20;

/**
 * Answers `/runner/order`, where a runner claims its task, and `/runner/report`. The body is not read before the token
 * has been checked.
 */
export async function answerRunner(runners: Runners, path: string, req: IncomingMessage): Promise<object> {
  const runner = await runners.authenticate(bearerToken(req.headers.authorization));
  if (!(Number(req.headers['content-length']) <= MAX_BYTES)) {
    throw new Failure('LIMIT_EXCEEDED', `a runner's request must declare a length of at most ${MAX_BYTES} bytes`);
  }
  const body = await text(req);
  const process = path === '/runner/order' && readJson(processSchema, body);
  if (process) return runners.claimTask(runner, process);
  const report = path === '/runner/report' && readJson(reportSchema, body);
  if (report) return runners.takeReport(runner, report);
  throw new Failure('INVALID_INPUT', 'that is not what a runner sends');
}
