import { run } from '../../dist/cli/serve.js';
import { readConfig } from '../../dist/config.js';

// `fairlead`, with the timings that its one argument gives as JSON.
await run(readConfig(process.env, JSON.parse(process.argv[2])));
