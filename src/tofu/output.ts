import { z } from 'zod';
import { readJson } from '../lib/json.ts';

/** What one runner's output has said so far. */
export interface Progress {
  changes: { address: string; type: string; action: string }[];
  summary?: { add: number; change: number; remove: number };
  /** The resources that it has begun to create. */
  begun: string[];
  /** Those of them whose creation has failed. */
  failed?: string[];
  errors: string[];
}

export const NO_PROGRESS: Progress = { changes: [], begun: [], errors: [] };
const MAX_ERRORS = 20;

const action = z.object({
  resource: z.object({ addr: z.string(), resource_type: z.string() }),
  action: z.string().optional(),
});
const messageSchema = z.object({
  '@message': z.string(),
  '@level': z.string(),
  type: z.string().optional(),
  change: action.optional().catch(undefined),
  hook: action.optional().catch(undefined),
  changes: z.object({ add: z.int(), change: z.int(), remove: z.int() }).optional().catch(undefined),
  diagnostic: z.object({ detail: z.string(), address: z.string().optional() }).optional().catch(undefined),
});

/** Banners, advice for a terminal, and the count of outputs. */
const NOISE = new Set(['output', 'outputs', 'provision_start', 'provision_progress', 'provision_complete']);

/** Takes in one line of `tofu -json`, and gives what to show of it. Outputs' values are never among that. */
export function readOutput(progress: Progress, step: string, line: string): string | undefined {
  const message = readJson(messageSchema, line);
  if (!message) return noting(progress, line.trim(), line.startsWith('Error: ')) || undefined;
  const { type = '', change, hook, changes, diagnostic } = message;
  if (type === 'planned_change' && change?.action) {
    progress.changes.push({
      address: change.resource.addr,
      type: change.resource.resource_type,
      action: change.action,
    });
  }
  if (type === 'change_summary') progress.summary = changes;
  if (type === 'apply_start' && hook?.action === 'create') progress.begun.push(hook.resource.addr);
  if (type === 'apply_errored' && hook?.action === 'create')
    progress.failed = [...(progress.failed ?? []), hook.resource.addr];
  const isRepeat =
    (type === 'version' && step !== 'init') || (step === 'apply' && /: Plan to |^Plan: /.test(message['@message']));
  if (NOISE.has(type) || isRepeat) return undefined;
  const parts = [message['@message'].trim(), diagnostic?.address && `(${diagnostic.address})`];
  const text = [parts.filter(Boolean).join(' '), diagnostic?.detail.trim()].filter(Boolean).join(': ');
  return noting(progress, text, message['@level'] === 'error') || undefined;
}

function noting({ errors }: Progress, text: string, isError: boolean): string {
  const error = text.replace(/^Error: /, '');
  if (isError && errors.length < MAX_ERRORS && !errors.includes(error)) errors.push(error);
  return text;
}
