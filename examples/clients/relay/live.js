import { graphql } from 'relay-runtime';

graphql`
  query livePodsQuery($cluster: ID!, $namespace: String!) @live {
    cluster(id: $cluster) { pods(namespace: $namespace) { nodes { id name status } } }
  }
`;
