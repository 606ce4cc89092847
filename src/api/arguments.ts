/** Arguments in which a null stands for an omission, as it does throughout this API. */
export type Given<T> = { [Key in keyof T]: Exclude<T[Key], null> };

export function given<T extends object>(args: T): Given<T> {
  // Object.fromEntries forgets the keys.
  return Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null)) as Given<T>;
}

/** Descriptions of the arguments that many fields share. */
export const ABOUT = {
  name: 'Up to 200 characters, with no slash.',
  project: "The project's id or name. By default the caller's only one, or `default` for the admin token.",
  cluster: "The cluster's id, name, or `project/name`.",
  credential: "The credential's id, name, or `project/name`.",
  registry: "The registry's id, name, or `project/name`.",
  idempotencyKey:
    'With the same key and input, the same caller gets the same run again. With other input it is a CONFLICT.',
  kind: "As kubectl takes it: `Deployment`, `deployments`, `deploy`, `deployments.apps`, or a CRD's names.",
  namespace: 'By default every namespace that the key may see.',
  labelSelector: 'As `kubectl -l` takes it: `app=web,tier in (api,worker)`.',
  fieldSelector: 'As `kubectl --field-selector` takes it: `status.phase!=Running`.',
};
