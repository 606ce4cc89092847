// Writes the types of the page's operations. GraphQL Code Generator's command does the same with four times the packages.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { codegen } from '@graphql-codegen/core';
import * as documents from '@graphql-codegen/typed-document-node';
import * as types from '@graphql-codegen/typescript-operations';
import { parse } from 'graphql';

const read = (path) => parse(readFileSync(path, 'utf8'));
const sources = readdirSync('src', { recursive: true }).filter((path) => path.endsWith('.graphql'));
const filename = 'src/operations.ts';
const code = await codegen({
  filename,
  schema: read('../../schema/schema.graphql'),
  documents: sources.map((path) => ({ location: path, document: read(`src/${path}`) })),
  plugins: [{ types: {} }, { documents: {} }],
  pluginMap: { types, documents },
  config: { useTypeImports: true, scalars: { DateTime: 'string' } },
});
writeFileSync(filename, code);
