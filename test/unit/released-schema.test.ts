import {
  buildSchema,
  DangerousChangeType,
  findBreakingChanges,
  findDangerousChanges,
  type GraphQLSchema,
} from 'graphql';
import { expect, test } from 'vitest';
import { schema } from '../../src/api/schema.ts';
import { RELEASES, readRelease } from '../releases/releases.ts';

/** A changed default breaks a program too, though graphql-js calls it only dangerous. */
function breaks(released: string, now: GraphQLSchema): string[] {
  const before = buildSchema(released);
  const defaults = findDangerousChanges(before, now).filter(
    ({ type }) => type === DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE,
  );
  return [...findBreakingChanges(before, now), ...defaults].map(({ description }) => description);
}

test.for(RELEASES)('every operation that was valid in release %s still is', (number) => {
  expect(breaks(readRelease(number, 'schema.graphql'), schema)).toEqual([]);
});

test('a field that the schema has lost counts as a break', () => {
  const released = `${readRelease('1', 'schema.graphql')} extend type Pod { lost: Int }`;
  expect(breaks(released, schema)).toEqual(['Pod.lost was removed.']);
});
