import { programOf } from '../features/workloads/exec.ts';
import { ABOUT } from './arguments.ts';
import { mutation, payloadWith } from './mutation.ts';

export const TERMINAL_PATH = '/terminal';

mutation('terminalOpen', {
  description: 'Gives a ticket for an interactive terminal in a running container. Takes DEVELOPER, as `podExec` does.',
  activity: 'terminal.opened',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: "The pod's namespace.", required: true }),
    pod: t.string({ description: 'The name of the pod.', required: true }),
    container: t.string({ description: "By default kubectl's choice: the annotated one, or else the first." }),
    command: t.stringList({ description: 'The program and its arguments. By default bash, or else sh.' }),
  }),
  subject: ({ cluster, namespace, pod, container, command }) => ({
    namespace,
    data: { cluster, pod, container, program: command && programOf(command) },
  }),
  payload: payloadWith<string>('terminalOpen', (t) => ({
    path: t.string({
      description:
        'A path on the gateway, with a ticket for one WebSocket within 30 s. It needs no token, so keep it secret.',
      resolve: (ticket) => `${TERMINAL_PATH}?ticket=${ticket}`,
    }),
  })),
  async resolve(input, audit, { clusters, terminals, requestContext }) {
    if (!requestContext) throw new Error('a mutation has no request');
    return terminals.open(audit, await clusters.clientForMutation(audit, input.cluster), input, requestContext.token);
  },
});
