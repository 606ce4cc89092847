const query = `
  subscription Pods($cluster: ID!, $namespace: String!) {
    live { cluster(id: $cluster) { pods(namespace: $namespace) { nodes { id name status } } } }
  }`;

export const showPods = (client, variables, render) =>
  client.subscription(query, variables).subscribe(({ data }) => render(data?.live.cluster?.pods?.nodes));
