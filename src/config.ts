import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { getHeapStatistics } from 'node:v8';
import envPaths from 'env-paths';
import { z } from 'zod';
import { isRange } from './lib/addresses.ts';
import { Failure } from './lib/errors.ts';
import { isDnsLabel, isDnsSubdomain } from './lib/names.ts';

const whole = (min: number, max: number, fallback: number) =>
  z
    .string()
    .refine((text) => /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max, {
      error: `expected a whole number from ${min} to ${max}`,
    })
    .transform(Number)
    .default(fallback);

const seconds = (fallback: number) =>
  z
    .string()
    .refine((text) => /^\d*\.?\d+$/.test(text) && Number(text) >= 0.1 && Number(text) <= 86_400, {
      error: 'expected seconds, from 0.1 to 86400',
    })
    .transform((text) => Number(text) * 1000)
    .default(fallback * 1000);

const token = z.string().regex(/^[\x21-\x7e]{8,}$/, 'expected at least 8 characters, all ASCII and none a space');

const secretKey = z.string().min(16, 'expected at least 16 characters: `openssl rand -hex 32` makes one');

const list = z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean));
const paths = z.string().transform((text) =>
  text
    .split(/[,:\n]/)
    .map((path) => path.trim())
    .filter(Boolean),
);
const ranges = list.refine((all) => all.every(isRange), 'expected ranges such as 10.0.0.0/8, separated by commas');

const url = z
  .string()
  .refine((text) => /^https?:\/\/[^?#@]+$/i.test(text) && URL.canParse(text), 'expected an http:// or https:// URL')
  .transform((text) => text.replace(/\/+$/, ''))
  .optional();

const kubeName = z.string().refine(isDnsSubdomain, 'expected a name of lower-case letters, digits, hyphens and dots');

const origins = list
  .refine((all) => all.every((each) => each === '*' || (/^https?:\/\/[^/*]+\/?$/i.test(each) && URL.canParse(each))), {
    error: 'expected origins such as https://app.example.com, separated by commas',
  })
  .transform((all) => all.map((each) => (each === '*' ? each : new URL(each).origin)));

/** The driver takes part of a password for the host if a URL is malformed, and an error would then quote it. */
const databaseUrl = z.string().regex(/^postgres(ql)?:\/\/[^/?#]*(\/[^?#@]*)?(\?[^#]*)?$/, {
  error: 'expected postgres://USER:PASSWORD@HOST/DATABASE, with any / # or ? in the password percent-encoded',
});

const MIB = 2 ** 20;

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

export const settings = z.object({
  HOST: z.string().default('127.0.0.1'),
  PORT: whole(0, 65_535, 4000),
  DATABASE_URL: databaseUrl.optional(),
  FAIRLEAD_DATA_DIR: z.string().optional(),
  FAIRLEAD_ADMIN_TOKEN: token.optional(),
  FAIRLEAD_METRICS_TOKEN: token.optional(),
  FAIRLEAD_SECRET_KEY: secretKey.optional(),
  FAIRLEAD_NEW_SECRET_KEY: secretKey.optional(),
  FAIRLEAD_OIDC_ISSUER: z.string().optional(),
  FAIRLEAD_OIDC_AUDIENCES: list.default([]),
  FAIRLEAD_OIDC_NAME: z.string().default('oidc'),
  FAIRLEAD_OIDC_USERNAME_CLAIM: z.string().optional(),
  FAIRLEAD_OIDC_GROUPS_CLAIM: z.string().optional(),
  FAIRLEAD_OIDC_CLIENT_ID: z.string().optional(),
  FAIRLEAD_CORS_ORIGINS: origins.default([]),
  FAIRLEAD_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(LOG_LEVELS, `expected one of ${LOG_LEVELS.join(', ')}`))
    .default('info'),
  FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: seconds(10),
  FAIRLEAD_DATABASE_TIMEOUT_SECONDS: seconds(10),
  FAIRLEAD_DATABASE_CONNECTIONS: whole(4, 1000, 10),
  FAIRLEAD_IDLE_SECONDS: seconds(60),
  FAIRLEAD_KEEP_ALIVE_SECONDS: seconds(65),
  FAIRLEAD_HEARTBEAT_SECONDS: seconds(12),
  FAIRLEAD_DRAIN_SECONDS: seconds(20),
  FAIRLEAD_SOCKET_AUTH_SECONDS: seconds(5),
  FAIRLEAD_MAX_BODY_BYTES: whole(1024, 2 ** 28, 16 * MIB),
  FAIRLEAD_MAX_DEPTH: whole(1, 200, 20),
  FAIRLEAD_MAX_ALIASES: whole(0, 10_000, 200),
  FAIRLEAD_MAX_COST: whole(1, 1e12, 1_000_000),
  FAIRLEAD_MAX_RESULT_BYTES: whole(1024, 2 ** 28, 64 * MIB),
  FAIRLEAD_MAX_RATE: whole(1, 1e9, 500),
  FAIRLEAD_MAX_SUBSCRIPTIONS: whole(1, 1e9, 2000),
  FAIRLEAD_MAX_SUBSCRIPTION_BYTES: whole(1024, 1e12, 64 * MIB),
  FAIRLEAD_MAX_BACKLOG_SECONDS: seconds(10),
  FAIRLEAD_MAX_OBJECTS: whole(1, 1e9, 250_000),
  FAIRLEAD_MAX_MIRROR_BYTES: whole(1024, 1e12, defaultMirrorBytes()),
  FAIRLEAD_MAX_WATCHES: whole(1, 1e9, defaultWatches()),
  FAIRLEAD_MAX_LOG_CONTAINERS: whole(1, 10_000, 200),
  FAIRLEAD_MAX_LOG_SEARCH_BYTES: whole(1024, 1e12, 256 * MIB),
  FAIRLEAD_MAX_TERMINALS: whole(1, 10_000, 20),
  FAIRLEAD_MAX_YAML_NODES: whole(100, 100_000_000, 1_000_000),
  FAIRLEAD_CRD_FILES: paths.default([]),
  FAIRLEAD_EGRESS_ALLOW: ranges.default([]),
  FAIRLEAD_RESTRICT_PREEMPTION: z.stringbool('expected true or false').default(false),
  FAIRLEAD_MAX_RUNS: whole(1, 1000, 50),
  FAIRLEAD_MAX_NAMESPACE_RUNS: whole(1, 1000, 20),
  FAIRLEAD_MAX_KEY_RUNS: whole(1, 1000, 25),
  FAIRLEAD_RUN_DAYS: whole(1, 36_500, 30),
  FAIRLEAD_ACTIVITY_DAYS: whole(1, 36_500, 90),
  FAIRLEAD_APPROVAL_SECONDS: whole(1, 365 * 86_400, 86_400),
  FAIRLEAD_INFRA_TIMEOUT_SECONDS: whole(1, 86_400, 7200),
  FAIRLEAD_PATIENCE_SECONDS: seconds(20),
  FAIRLEAD_PUBLIC_URL: url,
  FAIRLEAD_RUNNER_IMAGE: z.string().optional(),
  FAIRLEAD_RUNNER_CLUSTER: z.string().optional(),
  FAIRLEAD_RUNNER_NAMESPACE: z.string().refine(isDnsLabel, "expected a namespace's name").default('fairlead-runners'),
  FAIRLEAD_RUNNER_CACHE_CLAIM: kubeName.optional(),
  FAIRLEAD_PROVIDER_MIRROR: z
    .string()
    .regex(/^(https:\/\/|\/)/, 'expected an https:// URL or an absolute path')
    .optional(),
  FAIRLEAD_BUILDER: kubeName.default('default'),
  AWS_ENDPOINT_URL: url,
  FAIRLEAD_GOOGLE_TOKEN_URL: url,
  FAIRLEAD_ARTIFACT_REGISTRY_API_URL: url,
  FAIRLEAD_DIGITALOCEAN_API_URL: url,
  FAIRLEAD_DIGITALOCEAN_REFRESH_URL: url,
});

/** Timers that are no settings. Tests shorten them, so that only one test of each has to wait it out. */
const TIMINGS = {
  /** How long a replica may be silent before another takes its work. */
  leaseMs: 10_000,
  /** The API server ends every watch after this long, so one that runs past it by `watchGraceMs` is on a dead link. */
  watchSeconds: 20,
  watchGraceMs: 5000,
  /** How long a followed log may be quiet before its connection is checked. */
  logQuietMs: 15_000,
  /** How long a search of logs may read. */
  logSearchMs: 20_000,
  /** How long a terminal's ticket can be used. */
  ticketMs: 30_000,
  /** How long a webhook's receiver has to answer. */
  webhookTimeoutMs: 10_000,
  /** How often usage is read. It is how often metrics-server measures, as it is usually installed. */
  usageMs: 15_000,
  /** How long a search of several clusters waits for one that gives no sign of life. */
  silenceMs: 1000,
  /** The longest that an access review's answer is believed. */
  reviewMs: 60_000,
  /** How long an issuer's keys are used before they are fetched again, and the least time between two fetches. */
  issuerKeysMs: 600_000,
  issuerPauseMs: 5000,
  /** How often an alert rule is evaluated, and how long an object must have stopped matching for its alert to resolve. */
  alertRoundMs: 1000,
  alertSettleMs: 20_000,
  /** How often a cluster that no mirror is in touch with is probed, and how long it must fail to be reported. */
  probeMs: 10_000,
  unreachableMs: 30_000,
  /** The entries of each such interval go to a chat as one message. */
  chatWindowMs: 10_000,
};

export type Timings = typeof TIMINGS;
export type Config = ReturnType<typeof readConfig>;

/** The settings in `env`, where an empty one counts as unset. A message never quotes a value, which may be a secret. */
export function readConfig(env: NodeJS.ProcessEnv, overrides: Partial<Timings> = {}) {
  const { watchSeconds, watchGraceMs, logQuietMs, usageMs, reviewMs, ...timings } = { ...TIMINGS, ...overrides };
  const set = Object.entries(env).map(([name, value]) => [name, value?.trim() || undefined]);
  const { data, error } = settings.safeParse(Object.fromEntries(set));
  if (!data) {
    throw new Failure(
      'INVALID_INPUT',
      error.issues.map(({ path, message }) => `${path.join()}: ${message}`).join('; '),
    );
  }
  const missing = (['FAIRLEAD_ADMIN_TOKEN', 'FAIRLEAD_SECRET_KEY'] as const).filter((name) => !data[name]);
  if (data.DATABASE_URL && missing.length > 0) {
    const remedy = 'so that every replica has the same; `openssl rand -hex 32` makes one';
    throw new Failure('INVALID_INPUT', `with DATABASE_URL, set ${missing.join(' and ')} too, ${remedy}`);
  }
  return {
    /** For the kubeconfig, which is found as kubectl finds it. */
    env,
    ...timings,
    databaseUrl: data.DATABASE_URL,
    database: { timeoutMs: data.FAIRLEAD_DATABASE_TIMEOUT_SECONDS, connections: data.FAIRLEAD_DATABASE_CONNECTIONS },
    dataDir: resolve(data.FAIRLEAD_DATA_DIR ?? defaultDataDir()),
    adminToken: data.FAIRLEAD_ADMIN_TOKEN,
    secretKey: data.FAIRLEAD_SECRET_KEY,
    newSecretKey: data.FAIRLEAD_NEW_SECRET_KEY,
    identityProvider:
      data.FAIRLEAD_OIDC_ISSUER === undefined
        ? undefined
        : {
            name: data.FAIRLEAD_OIDC_NAME,
            issuer: data.FAIRLEAD_OIDC_ISSUER,
            audiences: data.FAIRLEAD_OIDC_AUDIENCES,
            usernameClaim: data.FAIRLEAD_OIDC_USERNAME_CLAIM,
            groupsClaim: data.FAIRLEAD_OIDC_GROUPS_CLAIM,
            clientId: data.FAIRLEAD_OIDC_CLIENT_ID,
          },
    logLevel: data.FAIRLEAD_LOG_LEVEL,
    clusters: {
      timeoutMs: data.FAIRLEAD_CLUSTER_TIMEOUT_SECONDS,
      idleMs: data.FAIRLEAD_IDLE_SECONDS,
      restrictsPreemption: data.FAIRLEAD_RESTRICT_PREEMPTION,
      watchSeconds,
      watchGraceMs,
      usageMs,
      reviewMs,
    },
    logs: { maxContainers: data.FAIRLEAD_MAX_LOG_CONTAINERS, quietMs: logQuietMs },
    maxLogSearchBytes: data.FAIRLEAD_MAX_LOG_SEARCH_BYTES,
    maxTerminals: data.FAIRLEAD_MAX_TERMINALS,
    crdFiles: data.FAIRLEAD_CRD_FILES,
    maxYamlNodes: data.FAIRLEAD_MAX_YAML_NODES,
    capacity: {
      objects: data.FAIRLEAD_MAX_OBJECTS,
      bytes: data.FAIRLEAD_MAX_MIRROR_BYTES,
      watches: data.FAIRLEAD_MAX_WATCHES,
    },
    activityDays: data.FAIRLEAD_ACTIVITY_DAYS,
    egressAllow: data.FAIRLEAD_EGRESS_ALLOW,
    runs: {
      concurrency: data.FAIRLEAD_MAX_RUNS,
      perNamespace: data.FAIRLEAD_MAX_NAMESPACE_RUNS,
      perTenant: data.FAIRLEAD_MAX_KEY_RUNS,
      keepDays: data.FAIRLEAD_RUN_DAYS,
      approvalMs: data.FAIRLEAD_APPROVAL_SECONDS * 1000,
      gracePeriodMs: data.FAIRLEAD_PATIENCE_SECONDS,
    },
    runners: {
      image: data.FAIRLEAD_RUNNER_IMAGE,
      publicUrl: data.FAIRLEAD_PUBLIC_URL,
      cluster: data.FAIRLEAD_RUNNER_CLUSTER,
      namespace: data.FAIRLEAD_RUNNER_NAMESPACE,
      cacheClaim: data.FAIRLEAD_RUNNER_CACHE_CLAIM,
      gracePeriodMs: data.FAIRLEAD_PATIENCE_SECONDS,
      timeoutSeconds: data.FAIRLEAD_INFRA_TIMEOUT_SECONDS,
    },
    providerMirror: data.FAIRLEAD_PROVIDER_MIRROR,
    builder: data.FAIRLEAD_BUILDER,
    /** Shorter than the database's timeout, since other callers wait on the row that is locked during a fetch. */
    cloudTimeoutMs: 0.8 * data.FAIRLEAD_DATABASE_TIMEOUT_SECONDS,
    clouds: {
      aws: data.AWS_ENDPOINT_URL,
      googleToken: data.FAIRLEAD_GOOGLE_TOKEN_URL,
      artifactRegistry: data.FAIRLEAD_ARTIFACT_REGISTRY_API_URL,
      digitalOceanApi: data.FAIRLEAD_DIGITALOCEAN_API_URL,
      digitalOceanOauth: data.FAIRLEAD_DIGITALOCEAN_REFRESH_URL,
    },
    server: {
      host: data.HOST,
      port: data.PORT,
      metricsToken: data.FAIRLEAD_METRICS_TOKEN,
      corsOrigins: data.FAIRLEAD_CORS_ORIGINS,
      heartbeatMs: data.FAIRLEAD_HEARTBEAT_SECONDS,
      keepAliveMs: data.FAIRLEAD_KEEP_ALIVE_SECONDS,
      drainMs: data.FAIRLEAD_DRAIN_SECONDS,
      socketAuthMs: data.FAIRLEAD_SOCKET_AUTH_SECONDS,
      maxBodyBytes: data.FAIRLEAD_MAX_BODY_BYTES,
      maxDepth: data.FAIRLEAD_MAX_DEPTH,
      maxAliases: data.FAIRLEAD_MAX_ALIASES,
      maxCost: data.FAIRLEAD_MAX_COST,
      maxResultBytes: data.FAIRLEAD_MAX_RESULT_BYTES,
      ratePerSecond: data.FAIRLEAD_MAX_RATE,
      maxSubscriptions: data.FAIRLEAD_MAX_SUBSCRIPTIONS,
      maxSubscriptionBytes: data.FAIRLEAD_MAX_SUBSCRIPTION_BYTES,
      maxBacklogMs: data.FAIRLEAD_MAX_BACKLOG_SECONDS,
    },
  };
}

/** Root's home is closed to the unprivileged user that PostgreSQL then runs as. */
function defaultDataDir(): string {
  return process.getuid?.() === 0 ? '/var/lib/fairlead' : envPaths('fairlead', { suffix: '' }).data;
}

/** Half of the heap that is left once the gateway has started. The rest is for results and for garbage. */
function defaultMirrorBytes(): number {
  return Math.max(Math.floor((getHeapStatistics().heap_size_limit - 128 * MIB) / 2), 16 * MIB);
}

/** Each watch is a connection, and half of the descriptors are left for clients. Only Linux says how many there are. */
function defaultWatches(): number {
  const limits = existsSync('/proc/self/limits') ? readFileSync('/proc/self/limits', 'utf8') : '';
  const descriptors = Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? 10_240);
  return Math.min(Math.floor(descriptors / 2), 10_000);
}
