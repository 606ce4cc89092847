/** The token in an Authorization header. */
export function bearerToken(header: unknown): string | undefined {
  return typeof header === 'string' ? /^\s*bearer\s+(\S+)\s*$/i.exec(header)?.[1] : undefined;
}

/** The token in a WebSocket's `connectionParams`, wherever the common clients and their guides put it. */
export function tokenInParams(params: unknown): string | undefined {
  const value = [
    ...valuesNamed(params, /^(authorization|((auth|access)[_-]?)?token)$/i),
    ...valuesNamed(params, /^headers$/i).flatMap((headers) => valuesNamed(headers, /^authorization$/i)),
  ].find((each): each is string => typeof each === 'string' && each !== '');
  return bearerToken(value) ?? value;
}

function valuesNamed(from: unknown, name: RegExp): unknown[] {
  if (typeof from !== 'object' || from === null || Array.isArray(from)) return [];
  return Object.entries(from).flatMap(([key, value]) => (name.test(key) ? [value] : []));
}
