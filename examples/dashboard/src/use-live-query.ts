import { useEffect, useState } from 'react';
import { type AnyVariables, type TypedDocumentNode, useQuery } from 'urql';

const RETRY_MS = 1000;

/** For a `@live` query. After a failure it keeps its data, and asks again. */
export function useLiveQuery<Data, Variables extends AnyVariables>(
  query: TypedDocumentNode<Data, Variables>,
  variables: Variables,
) {
  const [{ data, error, fetching }, refetch] = useQuery({ query, variables });
  const [kept, keep] = useState(data);
  if (data && !error && data !== kept) keep(data);
  useEffect(() => {
    if (fetching || !error) return;
    const timer = setTimeout(refetch, RETRY_MS);
    return () => clearTimeout(timer);
  }, [fetching, error, refetch]);
  return { data: kept, error: error && (error.graphQLErrors[0]?.message ?? 'The gateway is out of reach') };
}
