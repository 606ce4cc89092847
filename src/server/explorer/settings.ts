/** What the gateway tells the page's script, as the constant `SETTINGS`. */
export interface PageSettings {
  /** The URL of each of the editor's workers. */
  workers: Record<string, string>;
  examples: string[];
}
