import { startControlPlane } from '../lab/control-plane.ts';
import { ensurePrograms } from '../lab/programs.ts';
import { reasonOf } from '../src/lib/errors.ts';
import { Environment } from './environment.ts';
import { describe } from './figure.ts';
import { SCENARIOS } from './scenarios.ts';

const [name = '', ...flags] = process.argv.slice(2);
await ensurePrograms(['postgres', 'tofu'], console.error);
// Without controllers, so that nothing changes but what the scenario changes.
const plane = await startControlPlane({ controllers: false });
const environment = new Environment(plane, flags.includes('profile'), flags.includes('quick'));
let hasFullLoad = true;
try {
  for await (const result of SCENARIOS.get(name)?.(environment) ?? []) {
    if ('lowered' in result) {
      hasFullLoad = false;
      console.log(`  LOWER LOAD, so no target is judged: ${result.lowered}`);
    } else console.log(describe(hasFullLoad ? result : { ...result, atMost: undefined, atLeast: undefined }));
  }
} catch (error) {
  console.log(`  FAILED: ${reasonOf(error)}`);
  process.exitCode = 1;
}
await environment.close();
await plane.stop();
// A scenario that has failed may have left subscribers, which would reconnect for ever.
process.exit();
