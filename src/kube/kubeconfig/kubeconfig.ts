import { type Document, isNode, LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';
import { type Failure, invalid } from '../../lib/errors.ts';

/** Tools write null or "" for what is not set. */
const optional = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
const text = optional(z.string());
/** kubectl reads YAML 1.1, in which `yes` and `on` are true. */
const flag = optional(z.union([z.boolean(), z.stringbool({ truthy: ['yes', 'y', 'on'], falsy: ['no', 'n', 'off'] })]));

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  /** Not kubectl's spelling, but that of some client libraries. */
  'token-file': text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': optional(z.array(z.string())),
  'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  'auth-provider': optional(z.object({ name: text, config: optional(z.record(z.string(), text)) })),
  exec: optional(
    z.object({
      command: text,
      apiVersion: text,
      args: optional(z.array(z.string())),
      env: optional(z.array(z.object({ name: z.string(), value: text }))),
      provideClusterInfo: flag,
    }),
  ),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

/** kubectl refuses a name that is given twice, and either entry could be the one that was meant. */
const named = <Entry extends z.ZodType<{ name?: string }>>(entry: Entry) =>
  optional(
    z.array(entry).superRefine((entries, context) => {
      const names = new Set<string | undefined>();
      for (const [index, { name }] of entries.entries()) {
        if (names.has(name)) context.addIssue({ code: 'custom', path: [index], message: 'its name is given twice' });
        names.add(name);
      }
    }),
  );

const fileSchema = z.object({
  'current-context': text,
  clusters: named(z.object({ name: text, cluster: optional(clusterSchema) })),
  users: named(z.looseObject({ name: text, user: optional(userSchema) })),
  contexts: named(z.object({ name: text, context: optional(contextSchema) })),
});

export type Kubeconfig = z.infer<typeof fileSchema>;
export type UserEntry = z.infer<typeof userSchema>;

/** One context with the entries that it names. */
export interface Context {
  name: string;
  namespace?: string;
  clusterName?: string;
  userName?: string;
  cluster: z.infer<typeof clusterSchema>;
  user: UserEntry;
  /** The user that the context names, if the file does not have it. kubectl then goes on without one. */
  missingUser?: string;
}

/** Reads YAML or JSON, keeping only the fields above. It touches no file, and its messages quote no value. */
export function parseKubeconfig(source: string): Kubeconfig {
  const lineCounter = new LineCounter();
  // To YAML and to kubectl a lone carriage return ends a line, but not to this parser.
  const document = parseDocument(source.replace(/\r\n?/g, '\n'), {
    lineCounter,
    prettyErrors: false,
    merge: true,
    uniqueKeys: false,
  });
  // Like kubectl, it reads the first document and ignores the rest.
  const fault = document.errors.find(({ code }) => code !== 'MULTIPLE_DOCS');
  if (fault) {
    const reason = fault.code.toLowerCase().replaceAll('_', ' ');
    throw invalid('kubeconfig', `not valid YAML or JSON (${reason})`, lineCounter.linePos(fault.pos[0]).line);
  }
  const parsed = fileSchema.safeParse(resolveAliases(document) ?? {});
  const [issue] = parsed.error?.issues ?? [];
  if (parsed.success) return parsed.data;
  if (!issue?.path.length)
    throw invalid('kubeconfig', "expected the file's text, with its clusters, users and contexts");
  const node = document.getIn(issue.path, true);
  const line = isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : undefined;
  throw invalid('kubeconfig', `${issue.path.join('.')}: ${issue.message.replace('Invalid input: ', '')}`, line);
}

function resolveAliases(document: Document): unknown {
  try {
    return document.toJS();
  } catch {
    throw invalid('kubeconfig', 'an alias names no anchor, or aliases expand too far');
  }
}

/** The context called `wanted`; by default the current one, or the only one. */
export function selectContext(config: Kubeconfig, wanted?: string): Context {
  const contexts = config.contexts ?? [];
  if (contexts.length === 0) throw invalid('kubeconfig', 'it has no contexts');
  const name = wanted ?? config['current-context'] ?? (contexts.length === 1 ? contexts[0]?.name : undefined);
  const found = contexts.find((each) => each.name === name);
  if (name === undefined || !found) {
    const problem = name === undefined ? 'the kubeconfig has no current-context' : `there is no context "${name}"`;
    throw invalid('context', `${problem}; choose one of ${contexts.map((each) => `"${each.name}"`).join(', ')}`);
  }
  const { context } = found;
  if (!context) throw notNested('context', name);
  const clusterEntry = config.clusters?.find((each) => each.name === context.cluster);
  if (!clusterEntry) {
    const problem = context.cluster ? `cluster "${context.cluster}", which is missing` : 'no cluster';
    throw invalid('kubeconfig', `context "${name}" names ${problem}`);
  }
  const { cluster } = clusterEntry;
  if (!cluster) throw notNested('cluster', clusterEntry.name);
  const entry = config.users?.find((each) => each.name === context.user);
  // A user with nothing but a name is anonymous.
  const isFlat = entry && !entry.user && Object.keys(entry).some((key) => key in userSchema.shape);
  if (isFlat) throw notNested('user', entry.name);
  const missingUser = entry ? undefined : context.user;
  return {
    name,
    namespace: context.namespace,
    clusterName: context.cluster,
    userName: context.user,
    cluster,
    user: entry?.user ?? {},
    missingUser,
  };
}

/** Some libraries export entries that hold their fields directly, which kubectl does not read. */
function notNested(key: string, name = ''): Failure {
  return invalid('kubeconfig', `${key} "${name}" has no \`${key}:\` key: its fields go under one, beside \`name\``);
}
