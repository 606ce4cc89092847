// The parts of Monaco, GraphiQL's editor, that this page uses. Its own types are not among our dependencies.

interface Position {
  lineNumber: number;
  column: number;
}

export interface Model {
  uri: { path: string };
  getValue(): string;
  setValue(text: string): void;
  getPositionAt(offset: number): Position;
  applyEdits(edits: { range: object; text: string }[]): void;
}

export interface Editor {
  getModel(): Model | null;
  getScrollTop(): number;
  getScrollHeight(): number;
  setScrollTop(top: number): void;
  getLayoutInfo(): { height: number };
  updateOptions(options: object): void;
}

export interface Monaco {
  Range: { fromPositions(start: Position, end: Position): object };
  editor: {
    getEditors(): Editor[];
    setModelLanguage(model: Model, language: string): void;
    setTheme(name: string): void;
  };
}

export interface Pane {
  editor: Editor;
  model: Model;
}

declare const __MONACO: Monaco | undefined;

/** Waits until GraphiQL has made its editors, of which it gives no notice. */
export async function editorsReady(): Promise<{ monaco: Monaco; operation: Pane; response: Pane }> {
  for (;;) {
    const monaco = typeof __MONACO === 'undefined' ? undefined : __MONACO;
    const [operation, response] = ['operation.graphql', 'response.json'].map((file) => paneOf(monaco, file));
    if (monaco && operation && response) return { monaco, operation, response };
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

function paneOf(monaco: Monaco | undefined, file: string): Pane | undefined {
  for (const editor of monaco?.editor.getEditors() ?? []) {
    const model = editor.getModel();
    if (model?.uri.path.endsWith(file)) return { editor, model };
  }
  return undefined;
}

/** GraphiQL's styles follow the system's colours, but it gives the editors their theme only once. */
export function followSystemTheme(monaco: Monaco): void {
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', ({ matches }) => {
    const isChosen = document.body.matches('.graphiql-light, .graphiql-dark');
    if (!isChosen) monaco.editor.setTheme(matches ? 'graphiql-DARK' : 'graphiql-LIGHT');
  });
}
