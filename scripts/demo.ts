import './bundle.ts';
import { reasonOf } from '../src/lib/errors.ts';
import { Lifetime } from './demo/lifetime.ts';
import { contextFrom } from './demo/options.ts';
import { Progress } from './demo/progress.ts';
import { runDemo } from './demo/run.ts';

const lifetime = new Lifetime();
const progress = new Progress();
try {
  await Promise.race([lifetime.interrupted, runDemo(contextFrom(process.argv.slice(2)), lifetime, progress)]);
} catch (error) {
  // Ctrl-C also reaches the programs that a step is waiting for, and their failure is no news.
  if (!lifetime.signal.aborted) {
    console.error(`fairlead: ${reasonOf(error)}`);
    process.exitCode = 1;
  }
}
progress.close();
if (lifetime.signal.aborted) console.log('\nStopping the demo');
await lifetime.end();
// A step that was interrupted may still be waiting for something.
process.exit();
