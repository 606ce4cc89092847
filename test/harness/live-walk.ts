import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { getTableName } from 'drizzle-orm';
import { PgPreparedQuery } from 'drizzle-orm/pg-core';
import { type GraphQLNamedType, getNamedType, isAbstractType, isObjectType } from 'graphql';
import { onTestFinished, vi } from 'vitest';
import { schema } from '../../src/api/schema.ts';
import type { Dependencies } from '../../src/data/dependencies.ts';
import { Poller } from '../../src/data/poller.ts';
import { TableChanges } from '../../src/data/table-changes.ts';
import { Executor } from '../../src/server/execution/executor.ts';

/** What one execution of a live query did, beside what it declared. */
interface Observed {
  dependencies: Dependencies;
  tablesRead: Set<string>;
  tablesDeclared: Set<string>;
  requests: number;
}

const REQUESTS = ['http.client.request.start', 'undici:request:create'];

/** The fields that a query can reach and that take the context, which is a resolver's only way to what can change. */
export function fieldsThatRead() {
  const types = new Set<GraphQLNamedType | null | undefined>([schema.getQueryType()]);
  for (const type of types) {
    if (isAbstractType(type)) for (const each of schema.getPossibleTypes(type)) types.add(each);
    if (isObjectType(type)) for (const field of Object.values(type.getFields())) types.add(getNamedType(field.type));
  }
  return [...types].filter(isObjectType).flatMap((parent) =>
    Object.values(parent.getFields())
      .filter(({ resolve, extensions }) => (resolve?.length ?? 0) > 2 && !extensions.notLive)
      .map((field) => ({ parent, field })),
  );
}

/** The fields whose resolvers have a rest or default parameter, which a function's `length` does not count. */
export function hiddenParameters(): string[] {
  const parametersOf = (resolve: unknown) => /\(([^)]*)\)/.exec(String(resolve).split('=>')[0] ?? '')?.[1] ?? '';
  return Object.values(schema.getTypeMap())
    .filter(isObjectType)
    .flatMap((type) => Object.values(type.getFields()).map((field) => ({ type, field })))
    .filter(({ field }) => /\.\.\.|=/.test(parametersOf(field.resolve).replace(/\{.*?\}+/gs, '')))
    .map(({ type, field }) => `${type.name}.${field.name}`);
}

/** Until the end of the test, notes the statements and requests of each live execution, but for those of a poller. */
export function observeLiveExecutions(): Observed[] {
  const [all, current]: [Observed[], AsyncLocalStorage<Observed>] = [[], new AsyncLocalStorage()];
  const { render } = Executor.prototype;
  vi.spyOn(Executor.prototype, 'render').mockImplementation(function (this: Executor, execution) {
    const { dependencies } = execution.caller;
    if (!dependencies) return render.call(this, execution);
    const observed = { dependencies, tablesRead: new Set<string>(), tablesDeclared: new Set<string>(), requests: 0 };
    all.push(observed);
    return current.run(observed, () => render.call(this, execution));
  });
  const { depend } = TableChanges.prototype;
  vi.spyOn(TableChanges.prototype, 'depend').mockImplementation(function (this: TableChanges, ...args) {
    current.getStore()?.tablesDeclared.add(getTableName(args[1]));
    depend.apply(this, args);
  });
  const { read } = Poller.prototype;
  vi.spyOn(Poller.prototype, 'read').mockImplementation(function (this: Poller<unknown>, ...args) {
    return args[1].dependencies ? current.exit(() => read.apply(this, args)) : read.apply(this, args);
  });
  // Drizzle sends every statement through this, and leaves it out of its types.
  const statements = PgPreparedQuery.prototype as unknown as {
    queryWithCache(text: string, ...rest: unknown[]): unknown;
  };
  const { queryWithCache } = statements;
  vi.spyOn(statements, 'queryWithCache').mockImplementation(function (this: unknown, text, ...rest) {
    for (const [, table = ''] of text.matchAll(/\b(?:from|join) "?(\w+)/gi))
      current.getStore()?.tablesRead.add(table === 'run_lines' ? 'runs' : table);
    return queryWithCache.call(this, text, ...rest);
  });
  const countRequest = () => {
    const observed = current.getStore();
    if (observed) observed.requests++;
  };
  for (const name of REQUESTS) subscribe(name, countRequest);
  onTestFinished(() => {
    for (const name of REQUESTS) unsubscribe(name, countRequest);
    vi.restoreAllMocks();
    current.disable();
  });
  return all;
}

/** How an execution could go stale unnoticed. One that finds its mirrors running must send no request unless it polls. */
export function blindSpots({ dependencies, tablesRead, tablesDeclared, requests }: Observed): string[] {
  const tables = [...tablesRead].filter((table) => !tablesDeclared.has(table));
  const isUnwatched = requests > 0 && !dependencies.needsPolling;
  return [...tables.map((table) => `the table ${table}`), ...(isUnwatched ? ['a request'] : [])];
}
