export interface App {
  name: string;
  namespace: string;
  readyReplicas: number;
}

/** What the caller can see, as far as the examples depend on it. */
export interface Surroundings {
  cluster: string | undefined;
  /** The cluster's Deployments. */
  apps: App[];
  /** The namespaces of the caller's scope, which may be patterns. */
  namespaces: string[];
  failedInfra: string[];
}

const NO_CLUSTER = '# There is no cluster yet. Add one in the tab\n# Register, and this tab will follow.';

/** The examples are written for the demo. Elsewhere their defaults become a cluster and a Deployment of the caller's. */
export function adaptExamples(examples: string[], surroundings: Surroundings): string[] {
  let infra = 'example';
  for (let number = 2; surroundings.failedInfra.includes(infra); number++) infra = `example-${number}`;
  return examples.map((text) => inCluster(withDefaults(text, { infra }), surroundings));
}

function inCluster(text: string, { cluster, apps, namespaces }: Surroundings): string {
  if (!text.includes('$cluster')) return text;
  if (!cluster) return `${NO_CLUSTER}\n\n${text}`;
  const sample = apps.find(({ name, namespace }) => name === 'web' && /^(demo|fairlead-demo-\w+)$/.test(namespace));
  if (cluster === 'demo' && sample) return withDefaults(text, { namespace: sample.namespace });

  const home = namespaces.find((name) => !name.includes('*')) ?? namespaces[0]?.replaceAll('*', 'example') ?? 'default';
  const rank = ({ namespace, readyReplicas }: App) =>
    (readyReplicas ? 0 : 4) + (namespace.startsWith('kube-') ? 2 : 0) + (namespace === home ? 0 : 1);
  const [app] = apps.toSorted((a, b) => rank(a) - rank(b));
  const reading = { cluster, namespace: app?.namespace ?? home, workload: `deployment/${app?.name ?? 'NAME'}` };
  // An example must not change what a real app reads.
  const writing = { cluster, namespace: home, group: 'fairlead-example' };
  return withDefaults(text.replace(/^# The demo's .*\n/gm, ''), /^mutation/m.test(text) ? writing : reading);
}

function withDefaults(text: string, values: Record<string, string>): string {
  return text.replace(/(\$(\w+): \w+!? = )"[^"]*"/g, (whole, head: string, name: string) =>
    name in values ? head + JSON.stringify(values[name]) : whole,
  );
}
