export interface Result {
  data?: unknown;
  errors?: { message: string; extensions?: { code?: string } }[];
}

interface Observer {
  next(shown: object): void;
  complete(): void;
}

const KEPT_RESULTS = 100;
const KEPT_CHARACTERS = 200_000;
const failure = (message: string): Result => ({ errors: [{ message }] });

export type Fetcher = ReturnType<typeof createFetcher>;

/**
 * Sends GraphiQL's operations to the gateway, which answers a subscription with server-sent events and all else with
 * JSON. An `Authorization` in the headers editor overrides the token.
 */
export function createFetcher(endpoint: string, token: () => Promise<string | null>, onRefused: () => void) {
  async function post(params: object, extra: Record<string, string> = {}) {
    const headers = new Headers({
      accept: 'application/graphql-response+json, text/event-stream',
      authorization: `Bearer ${await token()}`,
      'content-type': 'application/json',
    });
    for (const [name, value] of Object.entries(extra)) headers.set(name, value);
    const response = await fetch(endpoint, { method: 'POST', headers, body: JSON.stringify(params) });
    if (response.status === 401 && headers.get('authorization') === `Bearer ${await token()}`) onRefused();
    return response;
  }

  return {
    query: (query: string) => post({ query }).then(resultOf).catch(unreachable),
    forGraphiql: (params: object, options?: { headers?: Record<string, string> }) =>
      post(params, options?.headers)
        .then<object>((response) => {
          const { body, headers } = response;
          if (!body || !headers.get('content-type')?.includes('event-stream')) return resultOf(response);
          return { subscribe: (observer: Observer) => follow(body, observer) };
        })
        .catch(unreachable),
  };
}

async function resultOf(response: Response): Promise<Result> {
  const isJson = response.headers.get('content-type')?.includes('json');
  return isJson ? JSON.parse(await response.text()) : failure(`the answer was HTTP ${response.status}, not GraphQL`);
}

/** GraphiQL shows only the last value, and a batch means little without those before it, so they are listed. */
function follow(body: NonNullable<Response['body']>, observer: Observer) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const kept: { label: string; json: string }[] = [];
  let count = 0;
  let over = false;
  const show = (json: string) => {
    kept.unshift({ label: `result ${++count}, at ${new Date().toLocaleTimeString()}`, json });
    const characters = () => kept.reduce((sum, each) => sum + each.json.length, 0);
    while (kept.length > KEPT_RESULTS || (kept.length > 2 && characters() > KEPT_CHARACTERS)) kept.pop();
    observer.next(Object.fromEntries(kept.map((each) => [each.label, JSON.parse(each.json)])));
  };
  const read = async () => {
    let rest = '';
    for (let chunk = await reader.read(); !chunk.done && !over; chunk = await reader.read()) {
      const lines = (rest + chunk.value).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) if (line.startsWith('data: ')) show(line.slice('data: '.length));
      if (lines.includes('event: complete')) return true;
    }
    return false;
  };
  const end = (completed: boolean) => {
    if (over) return;
    over = true;
    if (!completed) show(JSON.stringify(failure('the connection was lost: run the subscription again')));
    observer.complete();
  };
  read().then(end, () => end(false));
  return {
    unsubscribe() {
      if (!over) void reader.cancel();
      over = true;
    },
  };
}

const unreachable = (error: unknown) => failure(`the request was not answered: is the gateway running? (${error})`);
