import { readFileSync } from 'node:fs';
import { invalid, reasonOf } from '../../lib/errors.ts';

/** Reads a file that the gateway's own kubeconfig names. */
export function readNamedFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw invalid('kubeconfig', `a file that it names cannot be read: ${reasonOf(error)}`);
  }
}
