import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import type { Resource } from '../resources/resource.ts';
import { textAt } from '../workloads/conditions.ts';
import { summarise } from '../workloads/pod-status.ts';
import { isPod, isWorkload, jobStatus, templateOf } from '../workloads/workloads.ts';

const MAX_TEXT_LENGTH = 1000;
const MAX_WORDS = 50;
/** A custom resource's phase may be any text, and a cursor holds it. */
const MAX_STATUS_LENGTH = 100;

/** Every search of a mirror reads all of its objects' texts, and an object is replaced when it changes. */
const TEXTS = new WeakMap<KubeObject, string>();

export function wordsOf(text = ''): string[] {
  const words = text.length > MAX_TEXT_LENGTH ? undefined : [...new Set(text.toLowerCase().match(/\S+/g))];
  if (words && words.length <= MAX_WORDS) return words.sort();
  throw new Failure('LIMIT_EXCEEDED', `filter.text has at most ${MAX_TEXT_LENGTH} characters and ${MAX_WORDS} words`);
}

export function hasWords(resource: Resource, words: string[]): boolean {
  if (words.length === 0) return true;
  const text = TEXTS.get(resource.object) ?? rememberText(resource);
  return words.every((word) => text.includes(word));
}

/** The `status` of a pod or a Job, and the phase or state of any other object that has one. */
export function statusOf(resource: Resource): string | undefined {
  if (isPod(resource)) return summarise(resource.object).status.slice(0, MAX_STATUS_LENGTH);
  if (isWorkload(resource) && resource.object.kind === 'Job') return jobStatus(resource.object);
  const status = valueAt(resource.object, ['status']);
  return (textAt(status, 'phase') ?? textAt(status, 'state'))?.slice(0, MAX_STATUS_LENGTH);
}

function rememberText(resource: Resource): string {
  const { name, namespace, labels = {} } = resource.object.metadata;
  const pod = isPod(resource) ? resource.object : isWorkload(resource) ? templateOf(resource.object) : undefined;
  const images = [...(pod?.spec?.containers ?? []), ...(pod?.spec?.initContainers ?? [])].map(({ image }) => image);
  const text = [name, namespace, statusOf(resource), ...Object.values(labels), ...images].join(' ').toLowerCase();
  TEXTS.set(resource.object, text);
  return text;
}
