import type { BrowserContext, Locator, Page } from 'playwright-core';

/** One browser tab with the example dashboard in it. A card is named by its title. */
export class Dashboard {
  constructor(readonly page: Page) {}

  static async open(profile: BrowserContext, link: string): Promise<Dashboard> {
    const dashboard = new Dashboard(await profile.newPage());
    await dashboard.page.goto(link);
    return dashboard;
  }

  card(title: string): Locator {
    return this.page.getByRole('region', { name: title, exact: true });
  }

  button(name: string): Locator {
    return this.page.getByRole('button', { name, exact: true });
  }

  link(name: string): Locator {
    return this.page.getByRole('link', { name, exact: true });
  }

  /** Of the screen's live query, and then of its log if it has one. */
  readonly states = (): Promise<string[]> => this.page.getByRole('status').allInnerTexts();

  /** The title, and the badges beside it. */
  readonly heading = (): Promise<string[]> => this.page.locator('main > header > :is(h1, .badge)').allInnerTexts();

  readonly alerts = (): Promise<string[]> => this.page.getByRole('alert').allInnerTexts();

  readonly buttons = (): Promise<string[]> => this.page.getByRole('main').getByRole('button').allInnerTexts();

  readonly lines = (): Promise<string[]> => this.page.locator('samp').allTextContents();

  readonly problems = (): Promise<string[]> => this.page.getByRole('note').locator('code').allTextContents();

  /** The lines that diffs add or remove, without their indentation. */
  readonly changedLines = async (): Promise<string[]> =>
    (await this.page.locator('ins, del').allTextContents()).map((line) => line.replace(/^(.) */, '$1'));

  /** Each as `name | about | state`, and its message if it has one. */
  async rows(card: string): Promise<string[]> {
    const texts = await this.card(card).locator('.rows > li, .tree div').allInnerTexts();
    return texts.map((text) => text.replace(/\n+/g, ' | '));
  }

  names(card: string): Promise<string[]> {
    return this.card(card).locator('li > a, td > a').allTextContents();
  }

  /** The names of the rows that are drawn in red. */
  redNames(card: string): Promise<string[]> {
    return this.card(card).locator('li[data-tone="bad"] > a').allTextContents();
  }

  /** Both storages, as one text. */
  readonly stored = (): Promise<string> =>
    this.page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));
}
