import { z } from 'zod';
import { objectKey } from '../../kube/objects.ts';
import type { Activity } from '../activity/activity-reader.ts';
import { plain } from './slack.ts';

/** Entries that are told of together. */
interface Paragraph {
  heading: string;
  objects: string[];
  causes: string[];
}

/** In a storm, only this many paragraphs of a message give their causes. All objects are named. */
const MAX_EXPLAINED = 10;
const MAX_CAUSES = 3;

const ALERT_VERBS: Record<string, string> = { 'alert.firing': 'Firing', 'alert.resolved': 'Resolved' };

const problemList = z.array(z.object({ message: z.string(), hint: z.string().optional() })).catch([]);

/** Entries in words, oldest first. Alerts that follow each other and have the same rule and cause share a paragraph. */
export function chatText(entries: Activity[]): string {
  const paragraphs: Paragraph[] = [];
  /** The paragraphs since the type last changed. To join an earlier one could put a firing before its resolution. */
  const open = new Map<string, Paragraph>();
  for (const [index, entry] of entries.entries()) {
    if (entry.type !== entries[index - 1]?.type) open.clear();
    let paragraph = paragraphOf(entry);
    if (!open.has(paragraphKey(paragraph)) && paragraphs.length >= MAX_EXPLAINED)
      paragraph = { ...paragraph, causes: [] };
    const same = open.get(paragraphKey(paragraph));
    if (same && paragraph.objects.length > 0) same.objects.push(...paragraph.objects);
    else paragraphs.push(paragraph);
    if (!same) open.set(paragraphKey(paragraph), paragraph);
  }
  return paragraphs.map(textOf).join('\n\n');
}

function paragraphKey({ heading, causes }: Paragraph): string {
  return [heading, ...causes].join('\n');
}

function textOf({ heading, objects, causes }: Paragraph): string {
  const count = objects.length > 1 ? `, ${objects.length} objects` : '';
  return [objects.length > 0 ? `${heading}${count}: ${objects.join(', ')}` : heading, ...causes].join('\n');
}

function paragraphOf(entry: Activity): Paragraph {
  const { type, data, namespace } = entry;
  const verb = ALERT_VERBS[type];
  if (!verb) return { heading: sentenceOf(entry), objects: [], causes: [] };
  const problems = problemList.parse(data.problems).slice(0, MAX_CAUSES);
  const causes = problems.map(({ message, hint }) => `• ${plain(message)}${hint ? `. ${plain(hint)}` : ''}`);
  return {
    heading: `${verb} in cluster ${plain(data.cluster)} (rule "${plain(data.rule)}")`,
    objects: [`${plain(data.kind)} ${plain(objectKey(namespace ?? undefined, String(data.name)))}`],
    causes: causes.length === 0 && data.message ? [`• ${plain(data.message)}`] : causes,
  };
}

function sentenceOf({ type, outcome, actorName, namespace, data }: Activity): string {
  if (type === 'cluster.unreachable') return `Cluster ${plain(data.cluster)} is unreachable: ${plain(data.message)}`;
  if (type === 'cluster.recovered') return `Cluster ${plain(data.cluster)} has recovered.`;
  if (type === 'webhook.tested' && outcome === 'OK') return `A test from Fairlead, sent by ${plain(actorName)}.`;
  const facts = Object.entries({ namespace, ...data }).flatMap(([name, value]) =>
    value === null || (typeof value === 'object' && !Array.isArray(value)) ? [] : `${name} ${plain(value)}`,
  );
  const what = `${type}${outcome === 'OK' ? '' : ` (${outcome})`} by ${plain(actorName)}`;
  return facts.length > 0 ? `${what}: ${facts.join(', ')}` : what;
}
