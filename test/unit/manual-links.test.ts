import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packaged } from '../../src/lib/package-root.ts';

const topics = readdirSync(packaged('docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const proseOf = (page: string) => readFileSync(packaged(page), 'utf8').replace(/^ *```.*?^ *```/gms, '');

/** A page's links into the repository, with paths from its root. */
function linksOf(page: string): { path: string; anchor: string | undefined }[] {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    path: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every link in the manual leads to a file and a heading that exist', () => {
  const broken = ['README.md', 'CONTRIBUTING.md', ...topics].flatMap((page) =>
    linksOf(page)
      .filter(({ path, anchor }) => !existsSync(packaged(path)) || (anchor && !anchorsOf(path).includes(anchor)))
      .map(({ path, anchor }) => `${page}: ${path}${anchor ? `#${anchor}` : ''}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page of the manual', () => {
  const linked = linksOf('README.md').map(({ path }) => path);
  expect(topics.filter((page) => !linked.includes(page))).toEqual([]);
});
