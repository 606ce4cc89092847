import { type Browser, type BrowserContext, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { findProgram } from '../../src/lib/programs.ts';

const TIMEOUT_MS = 120_000;

interface Monaco {
  editor: {
    getEditors(): { getModel(): unknown; getScrollTop(): number }[];
    getModels(): { uri: { path: string }; getValue(): string; setValue(text: string): void }[];
  };
}

declare global {
  /** GraphiQL's editor. It draws only the lines in view, so its texts are read from here. */
  var __MONACO: Monaco | undefined;
}

/**
 * For the tests of one file: Chromium. Each call gives a fresh profile, and fails the test if one of its pages asks
 * anything of an origin but `origins`, tries what the page's policy forbids, or throws.
 */
export function useBrowser(): (...origins: string[]) => Promise<BrowserContext> {
  let browser: Browser | undefined;
  beforeAll(async () => {
    const executablePath = findProgram('chromium');
    if (!executablePath) throw new Error('chromium is not on PATH: run `sudo apt-get install chromium`');
    const offline = ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    browser = await chromium.launch({ executablePath, args: [...offline, '--no-proxy-server'] });
  });
  afterAll(() => browser?.close());

  return async (...origins) => {
    if (!browser) throw new Error('the browser has not started');
    const profile = await browser.newContext();
    const faults: string[] = [];
    profile.setDefaultTimeout(TIMEOUT_MS);
    profile.on('request', (request) => {
      const url = new URL(request.url());
      if (url.protocol !== 'data:' && !origins.includes(url.origin)) faults.push(`a request for ${url}`);
    });
    profile.on('console', (message) => {
      if (message.text().includes('Content Security Policy')) faults.push(message.text());
    });
    profile.on('weberror', (error) => faults.push(error.error().message));
    onTestFinished(async () => {
      await profile.close();
      expect(faults).toEqual([]);
    });
    return profile;
  };
}

/** One browser tab with GraphiQL in it, used as a visitor would. */
export class Graphiql {
  constructor(readonly page: Page) {}

  static async open(profile: BrowserContext, link: string): Promise<Graphiql> {
    const graphiql = new Graphiql(await profile.newPage());
    await graphiql.page.goto(link);
    return graphiql;
  }

  tabs(): Promise<string[]> {
    return this.page.locator('.graphiql-tab-button').allTextContents();
  }

  async choose(tab: string): Promise<void> {
    await this.page.getByRole('button', { name: tab, exact: true }).click();
    await this.#settled(tab);
  }

  /** Replaces the text of the current tab with an operation called `name`. */
  async write(name: string, operation: string): Promise<void> {
    await this.#set('operation.graphql', operation);
    await this.#settled(name);
  }

  setHeaders(headers: Record<string, string>): Promise<void> {
    return this.#set('request-headers.json', JSON.stringify(headers));
  }

  async run(tab?: string): Promise<void> {
    if (tab) await this.choose(tab);
    await this.page.getByRole('button', { name: /^Execute query/ }).click();
  }

  readonly operation = (): Promise<string> => this.#get('operation.graphql');

  readonly result = (): Promise<string> => this.#get('response.json');

  /** What the bar above the result says. */
  readonly status = (): Promise<string> => this.page.locator('#state').innerText();

  async resultScrollTop(): Promise<number | undefined> {
    return (await this.#model('response.json')).evaluate((model) =>
      globalThis.__MONACO?.editor
        .getEditors()
        .find((editor) => editor.getModel() === model)
        ?.getScrollTop(),
    );
  }

  /** All that the page keeps in the browser. */
  readonly stored = (): Promise<string> =>
    this.page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

  async signOut(): Promise<void> {
    await this.page.getByRole('button', { name: 'Sign out' }).click();
    await this.page.getByLabel('Token').waitFor();
  }

  /** GraphiQL takes in a new text after a pause and stores it, and stores its tabs after another. */
  async #settled(name: string): Promise<void> {
    await this.page.waitForFunction((pattern) => {
      const query = localStorage.getItem('graphiql:query') ?? '';
      const { tabs, activeTabIndex } = JSON.parse(localStorage.getItem('graphiql:tabState') ?? '{}');
      return new RegExp(pattern, 'm').test(query) && tabs?.[activeTabIndex].query === query;
    }, `^\\w+ ${name}\\b`);
  }

  async #get(file: string): Promise<string> {
    return (await this.#model(file)).evaluate((model) => model?.getValue() ?? '');
  }

  async #set(file: string, text: string): Promise<void> {
    await (await this.#model(file)).evaluate((model, value) => model?.setValue(value), text);
  }

  #model(file: string) {
    return this.page.waitForFunction(
      (name) => globalThis.__MONACO?.editor.getModels().find(({ uri }) => uri.path.endsWith(name)),
      file,
    );
  }
}
