import { type AnyVariables, type TypedDocumentNode, useQuery } from 'urql';

export interface Live<Data> {
  data?: Data;
  /** The messages of the result's errors. The fields that they concern are null. */
  errors: string[];
  /** Why the data may be out of date, while the connection is being restored. */
  lost?: string;
  /** The gateway has ended the query, so the data will not change again. */
  hasFailed: boolean;
}

/**
 * For a `@live` query. When its variables change, it keeps the old data until the new has come.
 * `answered` has the variables that `data` belongs to.
 */
export function useLiveQuery<Data, Variables extends AnyVariables>(
  query: TypedDocumentNode<Data, Variables>,
  variables: Variables,
): Live<Data> & { answered?: Variables } {
  const [{ data, error, extensions, operation }] = useQuery({ query, variables });
  return {
    data,
    errors: [...new Set(error?.graphQLErrors.map(({ message }) => message))],
    lost: extensions?.lost,
    hasFailed: extensions?.failed === true,
    answered: operation?.variables,
  };
}
