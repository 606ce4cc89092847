import { type ObjectReference, titleOfChange } from './change.ts';

const MAX_LENGTH = 1000;
const WITHHELD = 'the cluster has a warning about it, which is withheld since it may quote a value';

/** The API server's warnings about an object, each naming it, and none quoting a Secret's value. */
export function shownWarnings(object: ObjectReference, texts: string[]): string[] {
  const isSecret = object.group === '' && object.kind === 'Secret';
  return texts.map((text) => `${titleOfChange(object)}: ${isSecret ? WITHHELD : text.slice(0, MAX_LENGTH)}`);
}
