import type { App, Surroundings } from './adapt-examples.ts';
import { readOperation } from './operation.ts';
import { post, type Result, type TokenSource } from './request.ts';
import { follow } from './stream.ts';

/** Each part is missing if the caller may not read it. */
export interface Overview {
  viewer?: { name: string; role: string; scope: { namespaces: string[] | null } } | null;
  clusters?: { nodes: { id: string; name: string }[] } | null;
  projects?: { nodes: { infras: { nodes: { name: string; status: string }[] } | null }[] } | null;
}

const OVERVIEW = `{
  viewer { name role scope { namespaces } }
  clusters { nodes { id name } }
  projects(first: 10) { nodes { infras { nodes { name status } } } }
}`;
const APPS = `query ($id: ID!) { cluster(id: $id) { resources(kind: "deployments.apps") {
  nodes { name namespace ... on Deployment { readyReplicas } } } } }`;

export async function readOverview(token: TokenSource): Promise<Overview> {
  return (await post<Overview>({ query: OVERVIEW }, token)).data ?? {};
}

/** Reports each change. It ends when the token stops working, which is how the page learns of that. */
export function watchOverview(
  token: TokenSource,
  signal: AbortSignal,
  listener: { change(overview: Overview): void; end(errors?: Result): void },
): void {
  follow(readOperation({ query: `query @live ${OVERVIEW}` }), token, signal, {
    result: ({ data }) => data && listener.change(data),
    end: listener.end,
  });
}

/** Looks up the Deployments of the cluster that the examples will use. If `signal` aborts first, there are none. */
export async function surroundingsOf(
  overview: Overview,
  token: TokenSource,
  signal?: AbortSignal,
): Promise<Surroundings> {
  const clusters = overview.clusters?.nodes ?? [];
  const chosen = clusters.find(({ name }) => name === 'demo') ?? clusters[0];
  const isAmbiguous = clusters.filter(({ name }) => name === chosen?.name).length > 1;
  const infra = overview.projects?.nodes.flatMap(({ infras }) => infras?.nodes ?? []) ?? [];
  return {
    cluster: isAmbiguous ? chosen?.id : chosen?.name,
    apps: chosen ? await appsIn(chosen.id, token, signal) : [],
    namespaces: overview.viewer?.scope.namespaces ?? [],
    failedInfra: infra.filter(({ status }) => status === 'FAILED').map(({ name }) => name),
  };
}

async function appsIn(id: string, token: TokenSource, signal?: AbortSignal): Promise<App[]> {
  type Data = { cluster: { resources: { nodes: App[] } | null } | null };

  const { data } = await post<Data>({ query: APPS, variables: { id } }, token, { signal });
  return data?.cluster?.resources?.nodes ?? [];
}
