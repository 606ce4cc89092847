import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { packaged } from '../src/lib/package-root.ts';

// Imports point one way: entry points → server → api → features → data → adapters → lib. Biome finds cycles between files.
const LAYERS = [['.'], ['server'], ['api'], ['features'], ['data'], ['kube', 'db', 'cloud', 'oci', 'tofu'], ['lib']];
const GRAPHQL = /^(graphql|@graphql|@pothos)/;

const source = packaged('src');
/** The commands count as entry points, like the files at the top. */
const folderOf = (file: string) => dirname(file).split('/')[0]?.replace(/^cli$/, '.') ?? '.';
const layerOf = (file: string) => LAYERS.findIndex((layer) => layer.includes(folderOf(file)));
const featureOf = (file: string) => (folderOf(file) === 'features' ? file.split('/')[1] : undefined);

const faults: string[] = [];
const featureImports = new Map<string, Set<string>>();

for (const file of readdirSync(source, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.ts'))) {
  if (layerOf(file) === -1) faults.push(`${file} is in a folder that belongs to no layer`);
  for (const [, name = ''] of readFileSync(join(source, file), 'utf8').matchAll(/(?:from|import)\s*\(?'([^']+)'/g)) {
    if (GRAPHQL.test(name) && layerOf(file) > 2)
      faults.push(`${file} imports ${name}, but only api and server know GraphQL`);
    if (!name.startsWith('.')) continue;
    const target = normalize(join(dirname(file), name));
    if (folderOf(target) !== folderOf(file) && layerOf(target) <= layerOf(file)) {
      faults.push(`${file} imports ${target}, which is not in a lower layer`);
    }
    if (layerOf(file) < 4 && /^kube\/cache\/(?!indexes|capacity|trim)/.test(target))
      faults.push(`${file} imports ${target}, but clusters are read through data/reader.ts`);
    const [from, to] = [featureOf(file), featureOf(target)];
    if (from && to && from !== to) featureImports.set(from, (featureImports.get(from) ?? new Set<string>()).add(to));
  }
}

function findCycles(path: string[]): void {
  for (const next of featureImports.get(path.at(-1) ?? '') ?? []) {
    if (next === path[0]) faults.push(`features import each other: ${[...path, next].join(' → ')}`);
    else if (!path.includes(next)) findCycles([...path, next]);
  }
}

for (const feature of featureImports.keys()) findCycles([feature]);
if (featureImports.has('access')) faults.push('features/access imports another feature, but deals in ids alone');

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
