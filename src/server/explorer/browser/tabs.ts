import type { Fetcher } from './fetcher.ts';

interface Overview {
  viewer: { scope: { namespaces: string[] | null } };
  clusters: { nodes: { id: string; name: string }[] };
}

interface Deployments {
  cluster: { resources: { nodes: { name: string; namespace: string; readyReplicas: number }[] } | null } | null;
}

const OFFERED = 'fairlead:examples';
const LOOKUP_MS = 4000;

/** The examples, as tabs. */
export async function exampleTabs(examples: string[], fetcher: Fetcher) {
  const texts = await adaptExamples(examples, fetcher);
  refreshSaved(texts);
  return texts.map((query) => ({ query }));
}

/** The examples are written for the demo. Elsewhere their defaults become a cluster and a Deployment of the caller's. */
async function adaptExamples(examples: string[], fetcher: Fetcher): Promise<string[]> {
  // Each caller names the shape of its own query.
  const ask = async <Data>(query: string) => (await fetcher.query(query)).data as Data | null | undefined;
  const overview = await ask<Overview>('{ viewer { scope { namespaces } } clusters { nodes { id name } } }');
  const clusters = overview?.clusters.nodes ?? [];
  const chosen = clusters.find(({ name }) => name === 'demo') ?? clusters[0];
  if (!chosen) {
    const note = '# There is no cluster yet. Start the gateway with\n# a kubeconfig, or use `clusterRegister`.';
    return examples.map((text) => (text.includes('$cluster') ? `${note}\n\n${text}` : text));
  }
  const cluster = clusters.some(({ id, name }) => name === chosen.name && id !== chosen.id) ? chosen.id : chosen.name;
  const deployments = await Promise.race([
    ask<Deployments>(`{ cluster(id: ${JSON.stringify(chosen.id)}) { resources(kind: "deployments.apps") {
        nodes { name namespace ... on Deployment { readyReplicas } } } } }`),
    // A cluster that is down must not hold up the page.
    new Promise<undefined>((resolve) => setTimeout(resolve, LOOKUP_MS)),
  ]);
  const found = deployments?.cluster?.resources?.nodes ?? [];
  if (cluster === 'demo' && found.some(({ name, namespace }) => name === 'web' && namespace === 'demo'))
    return examples;

  const home = overview?.viewer.scope.namespaces?.[0] ?? 'default';
  const rank = ({ namespace, readyReplicas }: (typeof found)[number]) =>
    (readyReplicas ? 0 : 4) + (namespace.startsWith('kube-') ? 2 : 0) + (namespace === home ? 0 : 1);
  const [app] = found.sort((a, b) => rank(a) - rank(b));
  const reading = { cluster, namespace: app?.namespace ?? home, workload: `deployment/${app?.name ?? 'NAME'}` };
  // An example must not change what a real app reads.
  const writing = { cluster, namespace: home, group: 'fairlead-example' };
  return examples.map((text) => {
    const values: Record<string, string> = /^mutation/m.test(text) ? writing : reading;
    return text
      .replace(/^# The demo's .*\n/gm, '')
      .replace(/(\$(\w+): \w+ = )"[^"]*"/g, (whole, head: string, name: string) =>
        name in values ? head + JSON.stringify(values[name]) : whole,
      );
  });
}

/** GraphiQL restores its tabs, which may be from another gateway at this address. Only edited ones stay as they are. */
function refreshSaved(texts: string[]): void {
  const offered: unknown[] = JSON.parse(localStorage.getItem(OFFERED) ?? '[]');
  const refreshed = (query: unknown) => texts[offered.indexOf(query)] ?? query;
  const [tabs, current] = [localStorage.getItem('graphiql:tabState'), localStorage.getItem('graphiql:query')];
  const inTabs = (key: string, value: unknown) => (key === 'query' ? refreshed(value) : value);
  if (tabs) localStorage.setItem('graphiql:tabState', JSON.stringify(JSON.parse(tabs, inTabs)));
  // Without a current query to match, GraphiQL would add an empty tab to the saved ones.
  localStorage.setItem('graphiql:query', String(current ? refreshed(current) : texts[0]));
  localStorage.setItem(OFFERED, JSON.stringify(texts));
}
