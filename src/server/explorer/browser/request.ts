export interface GraphqlRequest {
  query: string;
  operationName?: string | undefined;
  variables?: Record<string, unknown> | undefined;
}

export interface Result<Data = Record<string, unknown>> {
  data?: Data | null;
  errors?: readonly { message: string; extensions?: { code?: unknown } }[];
}

/** Gives the token to send now. It is asked before each request, since a person's token is renewed. */
export type TokenSource = () => Promise<string>;

export const failure = (message: string): Result<never> => ({ errors: [{ message }] });

export const codeOf = ({ errors }: Result<unknown>) => errors?.[0]?.extensions?.code;

/** Sends a query or a mutation, once. The caller names the shape of its own query. Every failure becomes a result. */
export async function post<Data = Record<string, unknown>>(
  request: GraphqlRequest,
  token: TokenSource,
  options: { headers?: Record<string, string>; signal?: AbortSignal | undefined } = {},
): Promise<Result<Data>> {
  try {
    const headers = new Headers({
      accept: 'application/graphql-response+json',
      authorization: `Bearer ${await token()}`,
      'content-type': 'application/json',
    });
    for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);
    const [body, signal] = [JSON.stringify(request), options.signal ?? null];
    const response = await fetch(location.pathname, { method: 'POST', headers, body, signal });
    if (response.headers.get('content-type')?.includes('json')) return await response.json();
    return failure(`the answer was HTTP ${response.status}, not GraphQL`);
  } catch (error) {
    return failure(`the request was not answered: is the gateway running? (${error})`);
  }
}
