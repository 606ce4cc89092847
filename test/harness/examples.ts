import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { type GraphQLFormattedError, getOperationAST, parse, print, separateOperations } from 'graphql';
import { packaged } from '../../src/lib/package-root.ts';
import type { Client } from './client.ts';

export interface Example {
  /** Such as `docs/logs.md:12`. */
  place: string;
  text: string;
}

/** Its operations take each other's results, so test/e2e/promotion.test.ts runs them, and the demo does not. */
export const WALKTHROUGH = 'docs/promotion.md';

const read = (path: string) => readFileSync(packaged(path), 'utf8');

/** GraphiQL's examples, and then those of the README and the docs, in the order in which they stand. */
export function allExamples(): Example[] {
  const pages = [...['README.md'].filter((path) => existsSync(packaged(path))), ...filesIn('docs', '.md')];
  return [
    ...filesIn('schema/examples', '.graphql').map((place) => ({ place, text: read(place) })),
    ...pages.filter((path) => path !== WALKTHROUGH).flatMap(examplesIn),
  ];
}

/** A page's `graphql` blocks. */
export function examplesIn(path: string): Example[] {
  return [...read(path).matchAll(/^[ \t]*```graphql\b.*\n([\s\S]*?)^[ \t]*```/gm)].map(
    ({ 1: text = '', index, input }) => ({
      place: `${path}:${input.slice(0, index).split('\n').length}`,
      text,
    }),
  );
}

/**
 * Runs each operation in `text`, a subscription until its first result, and gives the errors. A variable such as
 * `$webhook` is the id that an earlier operation's `webhook { id }` has given.
 */
export async function errorsOf(client: Client, text: string): Promise<GraphQLFormattedError[]> {
  const documents = Object.values(separateOperations(parse(text)));
  if (documents.length === 0) return [{ message: 'it holds no operation' }];
  const errors: GraphQLFormattedError[] = [];
  const ids: Record<string, string> = {};
  for (const document of documents) {
    if (getOperationAST(document)?.operation === 'subscription') {
      const stream = client.subscribe(print(document));
      await stream.until(() => stream.batches.length + stream.errors.length > 0).finally(stream.close);
      errors.push(...stream.errors);
    } else {
      const result = await client.request(print(document), ids);
      errors.push(...(result.errors ?? []));
      for (const [, field = '', id = ''] of JSON.stringify(result).matchAll(/"(\w+)":\{"id":"([^"]+)"/g))
        ids[field] = id;
    }
  }
  return errors;
}

function filesIn(folder: string, extension: string): string[] {
  const names = readdirSync(packaged(folder)).filter((name) => name.endsWith(extension));
  return names.sort().map((name) => `${folder}/${name}`);
}
