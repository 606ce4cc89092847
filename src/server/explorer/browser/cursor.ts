import { Kind } from 'graphql';
import type { Operation } from './operation.ts';
import type { GraphqlRequest, Result } from './request.ts';

// A stream continues from its cursor whether or not its author has selected one. The text is spliced, and not printed
// anew, so that an error's line number is the editor's.

const ALIAS = 'explorerCursor';

/** The operation's request, which also selects the cursor, and starts after `cursor` if there is one. */
export function withCursor({ request, resumable: field }: Operation, cursor?: string): GraphqlRequest {
  const selection = field?.selectionSet?.loc;
  if (!field || !selection) return request;
  const query = splice(request.query, selection.end - 1, selection.end - 1, ` ${ALIAS}: cursor `);
  if (cursor === undefined) return { ...request, query };

  const literal = JSON.stringify(cursor);
  const given = field.arguments?.find(({ name }) => name.value === 'after')?.value;
  if (given?.kind === Kind.VARIABLE)
    return { ...request, query, variables: { ...request.variables, [given.name.value]: cursor } };
  if (given?.loc) return { ...request, query: splice(query, given.loc.start, given.loc.end, literal) };
  const last = field.arguments?.at(-1);
  const end = (last ?? field.name).loc?.end ?? 0;
  return { ...request, query: splice(query, end, end, last ? ` after: ${literal}` : `(after: ${literal})`) };
}

/** Removes from a result the cursor that `withCursor` has selected, and returns it. */
export function takeCursor({ data }: Result): string | undefined {
  const [batch] = Object.values(data ?? {});
  if (!(batch instanceof Object && ALIAS in batch)) return undefined;
  const cursor = String(batch[ALIAS]);
  Reflect.deleteProperty(batch, ALIAS);
  return cursor;
}

const splice = (text: string, start: number, end: number, insert: string) =>
  text.slice(0, start) + insert + text.slice(end);
