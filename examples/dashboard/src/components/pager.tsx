import type { PageFragment } from '../operations.ts';
import { hrefOf, useRoute } from '../route.ts';

/** Pages a connection by the route's `after`. Every page is live. */
export function Pager({ page }: { page: PageFragment | undefined }) {
  const route = useRoute();
  if (!route.after && !page?.hasNextPage) return null;
  return (
    <nav className="toolbar" aria-label="Pages">
      {route.after && <a href={hrefOf({ ...route, after: null })}>First page</a>}
      {page?.hasNextPage && <a href={hrefOf({ ...route, after: page.endCursor })}>Next page</a>}
    </nav>
  );
}
