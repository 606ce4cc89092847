import type { PageSettings } from '../settings.ts';
import { adaptExamples } from './adapt-examples.ts';
import { TabbedEditor } from './editor.ts';
import { ExampleTabs } from './example-tabs.ts';
import { showViewer } from './page.ts';
import { codeOf } from './request.ts';
import { freshToken } from './session.ts';
import { type Overview, readOverview, surroundingsOf, watchOverview } from './surroundings.ts';

/** A slow cluster holds up the editor for this long at most. The examples catch up when it answers. */
const FIRST_LOOKUP_MS = 4000;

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
    await this.#adaptTo(await readOverview(freshToken), AbortSignal.timeout(FIRST_LOOKUP_MS));
    await new TabbedEditor(freshToken, this.#examples).render(this.settings.workers);
  }

  async #adaptTo(overview: Overview, signal?: AbortSignal): Promise<void> {
    this.#latest = overview;
    if (overview.viewer) showViewer(overview.viewer);
    const surroundings = await surroundingsOf(overview, freshToken, signal);
    if (this.#latest === overview) this.#examples.offer(adaptExamples(this.settings.examples, surroundings));
  }
}
