import type { Model } from './monaco.ts';

const OFFERED = 'fairlead:examples';
const MAX_OFFERED = 200;

const nameOf = (text: string) => /^(?:query|mutation|subscription) (\w+)/m.exec(text)?.[1];

/** Keeps unedited examples up to date. GraphiQL lets only the open tab be changed, so each is updated as it opens. */
export class ExampleTabs {
  #texts: string[] = [];
  /** Every version that has been offered, also before a reload. A tab with any other text has been edited. */
  #offered: string[] = JSON.parse(localStorage.getItem(OFFERED) ?? '[]');
  #openTab: Model | undefined;

  offer(texts: string[]): void {
    this.#texts = texts;
    this.#offered = [...this.#offered.filter((text) => !texts.includes(text)), ...texts].slice(-MAX_OFFERED);
    localStorage.setItem(OFFERED, JSON.stringify(this.#offered));
    this.refresh();
  }

  defaultTabs(): { query: string }[] {
    // Without a current query to match, GraphiQL would add an empty tab to the saved ones.
    if (!localStorage.getItem('graphiql:query')) localStorage.setItem('graphiql:query', this.#texts[0] ?? '');
    return this.#texts.map((query) => ({ query }));
  }

  attach(openTab: Model): void {
    this.#openTab = openTab;
    this.refresh();
  }

  refresh(): void {
    const shown = this.#openTab?.getValue() ?? '';
    const latest = this.#offered.includes(shown) && this.#texts.find((text) => nameOf(text) === nameOf(shown));
    if (latest && latest !== shown) this.#openTab?.setValue(latest);
  }
}
