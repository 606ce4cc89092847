import type { PageSettings } from '../settings.ts';
import { adaptExamples } from './adapt-examples.ts';
import { TabbedEditor } from './editor.ts';
import { ExampleTabs } from './example-tabs.ts';
import { showViewer } from './page.ts';
import { codeOf } from './request.ts';
import { freshToken } from './session.ts';
import { type Overview, readOverview, surroundingsOf, watchOverview } from './surroundings.ts';

/** What one viewer sees once signed in: the editor, with examples that follow what they can reach. */
export class Explorer {
  readonly #examples = new ExampleTabs();
  #rendered: Promise<void> | undefined;
  #watch = new AbortController();
  #latest: Overview | undefined;

  constructor(
    readonly viewerId: string,
    private readonly settings: PageSettings,
  ) {}

  /** May be called again, as it is when the same viewer signs in anew. */
  async open(onRefused: () => void): Promise<void> {
    this.#rendered ??= this.#render();
    await this.#rendered;
    this.#watch.abort();
    this.#watch = new AbortController();
    watchOverview(freshToken, this.#watch.signal, {
      change: (overview) => void this.#adaptTo(overview),
      end: (errors) => errors && codeOf(errors) === 'UNAUTHENTICATED' && onRefused(),
    });
  }

  async #render(): Promise<void> {
    await this.#adaptTo(await readOverview(freshToken));
    await new TabbedEditor(freshToken, this.#examples).render(this.settings.workers);
  }

  async #adaptTo(overview: Overview): Promise<void> {
    this.#latest = overview;
    if (overview.viewer) showViewer(overview.viewer);
    const surroundings = await surroundingsOf(overview, freshToken);
    if (this.#latest === overview) this.#examples.offer(adaptExamples(this.settings.examples, surroundings));
  }
}
