import type { ExampleTabs } from './example-tabs.ts';
import { Execution } from './execution.ts';
import { editorsReady, followSystemTheme } from './monaco.ts';
import { element } from './page.ts';
import { type GraphqlRequest, post, type TokenSource } from './request.ts';
import { ResultPane } from './result-pane.ts';
import { mountStatusBar, showStatus } from './status-bar.ts';

declare const YogaGraphiQL: { renderYogaGraphiQL(root: HTMLElement, options: object): void };

interface FetchOptions {
  headers?: Record<string, string>;
  documentAST?: unknown;
}

/**
 * GraphiQL, with an execution for each tab. GraphiQL itself has one for all of them: it ends a stream when its tab is
 * left, and gives an answer to whichever tab is open. So it is told that each operation is over at once.
 */
export class TabbedEditor {
  readonly #executions = new Map<string, Execution>();
  #openTab = '';
  #pane: ResultPane | undefined;

  constructor(
    private readonly token: TokenSource,
    private readonly examples: ExampleTabs,
  ) {}

  async render(workers: Record<string, string>): Promise<void> {
    const getWorker = (_id: string, label: string) => new Worker(workers[label] ?? '');
    Object.assign(window, { MonacoEnvironment: { getWorker } });
    YogaGraphiQL.renderYogaGraphiQL(element('editor'), {
      title: 'Fairlead',
      logo: ' ',
      fetcher: this.#fetch,
      onTabChange: this.#onTabChange,
      defaultTabs: this.examples.defaultTabs(),
      defaultEditorToolsVisibility: false,
      // By default the headers are stored and the operation is copied to the address bar. Both can hold secrets.
      shouldPersistHeaders: false,
      onEditQuery: undefined,
    });
    const { monaco, operation, response } = await editorsReady();
    for (const { editor } of [operation, response]) editor.updateOptions({ wordWrap: 'on', wrappingIndent: 'indent' });
    this.#pane = new ResultPane(monaco, response);
    this.examples.attach(operation.model);
    followSystemTheme(monaco);
    mountStatusBar(() => this.#executions.get(this.#openTab)?.stop());
    this.#paint();
  }

  readonly #fetch = (request: GraphqlRequest, options: FetchOptions = {}) => {
    const headers = options.headers ?? {};
    // GraphiQL's own introspection comes without a document.
    if (!('documentAST' in options)) return post(request, this.token, { headers });
    const tab = this.#openTab;
    this.#executions.get(tab)?.stop();
    const onChange = () => tab === this.#openTab && this.#paint();
    this.#executions.set(tab, new Execution(request, headers, this.token, onChange));
    this.#paint();
    return (async function* () {})();
  };

  /** GraphiQL also calls this before each run, so the open tab is known by then. */
  readonly #onTabChange = ({ tabs, activeTabIndex }: { tabs: { id: string }[]; activeTabIndex: number }) => {
    const before = this.#openTab;
    this.#openTab = tabs[activeTabIndex]?.id ?? '';
    for (const [id, execution] of this.#executions) {
      if (tabs.some((tab) => tab.id === id)) continue;
      execution.stop();
      this.#executions.delete(id);
    }
    if (before !== this.#openTab) this.examples.refresh();
    // GraphiQL empties the result whenever it loads a tab. What it writes there itself, an error, is left to be read.
    if (before !== this.#openTab || this.#pane?.isEmpty) this.#paint();
  };

  #paint(): void {
    const execution = this.#executions.get(this.#openTab);
    this.#pane?.show(execution?.output);
    showStatus(execution);
  }
}
