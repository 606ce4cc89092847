import type { Environment } from './environment.ts';
import type { Figure, LoweredLoad } from './figure.ts';
import { crowd } from './scenarios/crowd.ts';
import { dashboard } from './scenarios/dashboard.ts';
import { fanOut } from './scenarios/fan-out.ts';
import { helm } from './scenarios/helm.ts';
import { loneChange, silentLink } from './scenarios/latency.ts';
import { lists } from './scenarios/lists.ts';
import { live } from './scenarios/live.ts';
import { logs } from './scenarios/logs.ts';
import { neighbours } from './scenarios/neighbours.ts';
import { people } from './scenarios/people.ts';
import { pullSecrets } from './scenarios/pull-secrets.ts';
import { search } from './scenarios/search.ts';
import { slowLink } from './scenarios/slow-link.ts';
import { smallQueries } from './scenarios/small-queries.ts';
import { soak } from './scenarios/soak.ts';
import { start } from './scenarios/start.ts';
import { webhooks } from './scenarios/webhooks.ts';

type Scenario = (environment: Environment) => AsyncGenerator<Figure | LoweredLoad>;

export const SCENARIOS = new Map<string, Scenario>([
  ['live', live],
  ['fan-out', fanOut],
  ['crowd', crowd],
  ['lone-change', loneChange],
  ['silent-link', silentLink],
  ['small-queries', smallQueries],
  ['logs', logs],
  ['start', start],
  ['lists', lists],
  ['search', search],
  ['dashboard', dashboard],
  ['helm', helm],
  ['people', people],
  ['pull-secrets', pullSecrets],
  ['neighbours', neighbours],
  ['slow-link', slowLink],
  ['webhooks', webhooks],
  ['soak', soak],
]);

/** The scenarios behind the README's figures, which `--quick` runs. */
export const HEADLINES = ['live', 'fan-out', 'logs', 'lists'];
