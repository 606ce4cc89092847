import type { Problem } from '../lib/problem.ts';
import { builder } from './builder.ts';

export const ProblemRef = builder.objectRef<Problem>('Problem').implement({
  description: 'One reason why a workload, pod or run is not doing as asked, and what to do about it.',
  fields: (t) => ({
    code: t.exposeString('code', { description: 'Stable, such as `IMAGE_PULL`.' }),
    message: t.exposeString('message', { description: 'What is wrong, and where.' }),
    hint: t.exposeString('hint', { description: 'What to do.', nullable: true }),
    pod: t.exposeString('pod', { description: 'The name of a pod that has it, if it is about pods.', nullable: true }),
    container: t.exposeString('container', {
      description: "That pod's container, if it is about one.",
      nullable: true,
    }),
  }),
});
