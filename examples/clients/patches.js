import jsonPatch from 'fast-json-patch';

/** A graphql-ws client that asks for patches, and gives whole results. */
export const withPatches = (socket) => ({
  ...socket,
  subscribe(request, sink) {
    let last;
    return socket.subscribe(
      { ...request, extensions: { ...request.extensions, livePatches: true } },
      {
        next(result) {
          const { patch } = result.extensions ?? {};
          // On a copy, since the libraries keep the results that they were given.
          last = patch ? jsonPatch.applyPatch(last, patch, false, false).newDocument : result;
          sink.next(last);
        },
        error: (error) => sink.error(error),
        complete: () => sink.complete(),
      },
    );
  },
});
