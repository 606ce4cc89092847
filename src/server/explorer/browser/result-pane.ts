import type { Monaco, Pane } from './monaco.ts';
import type { Output } from './output.ts';

/** Within this many pixels of the end, the reader is taken to be following it. */
const NEAR_END = 30;

/** Shows an output in GraphiQL's response editor. It edits only what has changed, so the reader keeps their place. */
export class ResultPane {
  #shown: { output: Output; dropped: number } | undefined;

  constructor(
    private readonly monaco: Monaco,
    private readonly pane: Pane,
  ) {
    pane.editor.updateOptions({ scrollBeyondLastLine: false });
  }

  get isEmpty(): boolean {
    return this.pane.model.getValue() === '';
  }

  show(output: Output | undefined): void {
    const { editor, model } = this.pane;
    const before = this.#shown?.output === output ? this.#shown : undefined;
    this.#shown = output && { output, dropped: output.dropped };
    if (!before) this.monaco.editor.setModelLanguage(model, output?.language ?? 'json');
    if (!output) return;
    const atEnd = editor.getScrollTop() + editor.getLayoutInfo().height >= editor.getScrollHeight() - NEAR_END;
    if (before) this.#replace(0, output.dropped - before.dropped, '');
    this.#changeTo(output.text);
    if (output.grows && (atEnd || !before)) editor.setScrollTop(editor.getScrollHeight());
    // The editor would keep the position that it had in the last output.
    else if (!before) editor.setScrollTop(0);
  }

  #changeTo(text: string): void {
    const old = this.pane.model.getValue();
    const shorter = Math.min(old.length, text.length);
    let [head, tail] = [0, 0];
    while (head < shorter && old[head] === text[head]) head++;
    while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    // By whole lines, so that no character is cut in half.
    head = head && old.lastIndexOf('\n', head - 1) + 1;
    tail = old.length - `${old}\n`.indexOf('\n', old.length - tail);
    if (old !== text) this.#replace(head, old.length - tail, text.slice(head, text.length - tail));
  }

  #replace(start: number, end: number, text: string): void {
    if (start === end && !text) return;
    const { model } = this.pane;
    const range = this.monaco.Range.fromPositions(model.getPositionAt(start), model.getPositionAt(end));
    model.applyEdits([{ range, text }]);
  }
}
