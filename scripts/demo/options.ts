import { parseArgs } from 'node:util';
import { Failure } from '../../src/lib/errors.ts';

const USAGE = 'usage: npm run demo, or npm run demo -- --context NAME';

/** The kubeconfig context that the command line names, if any. */
export function contextFrom(args: string[]): string | undefined {
  if (process.platform === 'win32') throw new Failure('UNAVAILABLE', 'the demo needs /bin/sh: run it in WSL');
  let context: string | undefined;
  try {
    context = parseArgs({ args, options: { context: { type: 'string' } } }).values.context;
  } catch {
    throw new Failure('INVALID_INPUT', `cannot read "${args.join(' ')}"; ${USAGE}`);
  }
  // Without the `--`, npm keeps `--context=NAME` for itself.
  if (context === '' || (!context && process.env.npm_config_context)) throw new Failure('INVALID_INPUT', USAGE);
  return context;
}
