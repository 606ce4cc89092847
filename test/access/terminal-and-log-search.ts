import { DEVELOP, inCluster, type Line, mutate, NAMED_NAMESPACE, TARGET } from '../harness/access-lines.ts';

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Cluster.logSearch', inCluster('logSearch(namespace: "%inner", labelSelector: "%label", pattern: "inner") { lines { text } }'), '%inner', NAMED_NAMESPACE],
  ['Mutation.terminalOpen', mutate('terminalOpen', `${TARGET}, pod: "%inner", command: ["echo", "%secret"]`, 'path'), '/terminal?ticket=', DEVELOP, { activity: 'terminal.opened' }],
];
