import { readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { digest } from '../../lib/digest.ts';
import { packaged, readBundle } from '../../lib/package-root.ts';
import { PAGE_STYLE } from './page-style.ts';
import type { PageSettings } from './settings.ts';

/** A file whose URL changes with its text, so that it can be cached for good. */
class Asset {
  /** Relative to the page, which a proxy may serve under any prefix. */
  readonly url: string;
  readonly type: string;
  #gzipped: Promise<Buffer> | undefined;

  constructor(
    name: string,
    readonly text: string,
  ) {
    this.url = `graphql/assets/${digest(text, 12)}/${name}`;
    this.type = `text/${name.endsWith('.css') ? 'css' : 'javascript'}; charset=utf-8`;
  }

  gzipped(): Promise<Buffer> {
    this.#gzipped ??= promisify(gzip)(this.text);
    return this.#gzipped;
  }
}

export type Assets = Awaited<ReturnType<typeof loadAssets>>;

export async function loadAssets() {
  const bundle = await import('@graphql-yoga/render-graphiql/graphiql');
  const editorWorker = new Asset('editor-worker.js', bundle.editorWorkerService);
  const jsonWorker = new Asset('json-worker.js', bundle.jsonWorker);
  const graphqlWorker = new Asset('graphql-worker.js', bundle.graphqlWorker);
  const workers = { editorWorkerService: editorWorker.url, json: jsonWorker.url, graphql: graphqlWorker.url };
  const settings: PageSettings = { workers, examples: readExamples() };
  return {
    script: new Asset('graphiql.js', bundle.js),
    style: new Asset('graphiql.css', bundle.css),
    pageScript: new Asset('page.js', `const SETTINGS = ${JSON.stringify(settings)};\n${readBundle('explorer')}`),
    pageStyle: new Asset('page.css', PAGE_STYLE),
    editorWorker,
    jsonWorker,
    graphqlWorker,
  };
}

function readExamples(): string[] {
  const names = readdirSync(packaged('schema/examples')).filter((name) => name.endsWith('.graphql'));
  return names.sort().map((name) => readFileSync(packaged(`schema/examples/${name}`), 'utf8'));
}
