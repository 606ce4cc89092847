import { printSchema } from 'graphql';
import { schemaWithCrds } from '../api/custom-types/schema.ts';
import type { Config } from '../config.ts';

/** Prints the schema that a gateway with these settings serves. */
export async function run({ crdFiles }: Config): Promise<void> {
  process.stdout.write(`${printSchema(await schemaWithCrds(crdFiles))}\n`);
}
