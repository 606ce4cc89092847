/** What the gateway tells the page's script, as the constant `SETTINGS`. */
export interface PageSettings {
  /** The URL of each of the editor's workers. */
  workers: Record<string, string>;
  examples: string[];
}

/** An identity provider with which the page offers to sign in. */
export interface SignInProvider {
  name: string;
  issuer: string;
  clientId: string;
  audiences: string[];
}
