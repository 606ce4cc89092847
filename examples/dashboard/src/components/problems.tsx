import type { ReactNode } from 'react';
import type { ProblemFragment } from '../operations.ts';

interface Props {
  problems: ProblemFragment[] | null | undefined;
  /** A link to where more can be learned about a problem. */
  link?(problem: ProblemFragment): ReactNode;
}

export function Problems({ problems, link }: Props) {
  return problems?.map((problem) => (
    <p key={problem.code + problem.message} className="notice" data-tone="bad" role="note">
      <code>{problem.code}</code> {problem.message}
      <small>
        {problem.hint} {link?.(problem)}
      </small>
    </p>
  ));
}
