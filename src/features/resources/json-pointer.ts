import { valueAt } from '../../kube/objects.ts';
import { invalid } from '../../lib/errors.ts';

/** The part of `root` at an RFC 6901 pointer. */
export function valueAtPointer(root: unknown, pointer: string): unknown {
  if (!/^(\/|$)/.test(pointer) || /~(?![01])/.test(pointer)) {
    throw invalid('path', 'expected a JSON Pointer such as /spec/containers/0, with "~1" for a "/" in a key');
  }
  return valueAt(root, stepsOf(pointer));
}

export function stepsOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
