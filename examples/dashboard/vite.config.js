// The page speaks only to its own origin, so no link can send its token elsewhere and the gateway needs no CORS setting.
const target = process.env.FAIRLEAD_URL ?? 'http://127.0.0.1:4000';

const gateway = { target, ws: true, changeOrigin: true };

export default { server: { proxy: { '/graphql': gateway, '/terminal': gateway } } };
