import { digest } from '../../lib/digest.ts';
import { SYSTEM } from '../access/caller.ts';
import { type Activity, cursorOf } from '../activity/activity-reader.ts';
import { dataFor } from '../runs/visibility.ts';
import { chatText } from './chat-text.ts';
import { MAX_TEXT_LENGTH, slackBody } from './slack.ts';
import type { Webhook } from './webhooks.ts';

/** What one request carries. */
export interface Message {
  id: string;
  body: string;
  /** How many entries, from the first on. */
  count: number;
}

/** The message for the first of `entries`. In a chat, it has as many more as fit. */
export function messageOf(
  { format, namespaces }: Pick<Webhook, 'format' | 'namespaces'>,
  entries: [Activity, ...Activity[]],
): Message {
  const shown = (entry: Activity) =>
    namespaces ? { ...entry, data: dataFor({ ...SYSTEM, namespaces }, entry.data) } : entry;
  const [first] = entries;
  if (format === 'STANDARD') return { id: first.id, body: JSON.stringify(standardBody(shown(first))), count: 1 };
  for (let count = entries.length; ; count = Math.floor(count * 0.75)) {
    const carried = entries.slice(0, count);
    const text = chatText(carried.map(shown));
    if (text.length > MAX_TEXT_LENGTH && count > 1) continue;
    const id = count === 1 ? first.id : `msg_${digest(carried.map((entry) => entry.id).join(), 20)}`;
    return { id, body: JSON.stringify(slackBody(text)), count };
  }
}

/** The entry's own fields, and the `timestamp` that Standard Webhooks asks for beside `type` and `data`. */
function standardBody(entry: Activity) {
  const { id, type, occurredAt, outcome, clusterId, namespace, data, projectId: project } = entry;
  const actor = { id: entry.actorId, name: entry.actorName };
  return {
    type,
    timestamp: occurredAt,
    id,
    cursor: cursorOf(entry),
    occurredAt,
    project,
    actor,
    outcome,
    clusterId,
    namespace,
    data,
  };
}
