const PAGE_SIZE = 2;

/** Artifact Registry's ListRepositories and ListPackages, after its protocol definitions. It may give short pages. */
export function listArtifacts(repositories: Map<string, { format: string; packages: string[] }>, url: URL, scope = '') {
  const refusal = (status: number, message: string) => ({ status, body: { error: { code: status, message } } });
  if (!/auth\/cloud-platform(\.read-only)?$/.test(scope))
    return refusal(403, 'Request had insufficient authentication scopes.');
  const [, parent = '', what = ''] = /^\/v1\/(.*)\/(\w+)$/.exec(url.pathname) ?? [];
  const all =
    what === 'packages'
      ? repositories.get(parent)?.packages.map((name) => ({ name: `${parent}/packages/${encodeURIComponent(name)}` }))
      : [...repositories]
          .filter(([name]) => name.startsWith(`${parent}/`))
          .map(([name, { format }]) => ({ name, format }));
  if (!all) return refusal(404, 'Requested entity was not found.');
  const end = Number(url.searchParams.get('pageToken')) + PAGE_SIZE;
  const page = all.slice(end - PAGE_SIZE, end);
  // Google's JSON leaves an empty list out.
  return {
    status: 200,
    body: { ...(page.length > 0 && { [what]: page }), ...(end < all.length && { nextPageToken: `${end}` }) },
  };
}
