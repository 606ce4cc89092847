import { gql } from '@apollo/client';

const query = gql`
  subscription Pods($cluster: ID!, $namespace: String!) {
    live { cluster(id: $cluster) { id pods(namespace: $namespace) { nodes { id name status } } } }
  }`;

export const showPods = (client, variables, render) =>
  client.subscribe({ query, variables }).subscribe(({ data }) => render(data?.live.cluster?.pods?.nodes));
