import { withoutSecrets } from '../../kube/client/secret-refusal.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import { actionFor, type Content, type Secret, type SecretAction } from './secret.ts';

const ATTEMPTS = 4;

export function readSecret(writer: Writer<Secret>, name: string): Promise<Secret | undefined> {
  return unless(writer.getUntrimmed(name), 'NOT_FOUND');
}

/**
 * Gives a Secret its content, and returns its resourceVersion. `found` is what is believed to be there, with its
 * values. Each write is conditional on that, so if it is out of date the Secret is read again.
 */
export async function putSecret(writer: Writer<Secret>, content: Content, found: Secret | undefined): Promise<string> {
  for (let attempt = 1, current = found; ; attempt++) {
    const change = actionFor(content, writer.namespace ?? '', current);
    if (change.verb === 'refuse') {
      const problem = `there is a Secret "${content.name}" that is not this ${content.kind}'s`;
      throw new Failure('CONFLICT', `${problem}, and it is left alone: delete it to make way`);
    }
    try {
      return (await make(writer, change)).metadata.resourceVersion;
    } catch (error) {
      if (!failedWith(error, 'CONFLICT') || attempt === ATTEMPTS) throw fitToShow(error);
    }
    current = await readSecret(writer, content.name);
  }
}

/** Fails with CONFLICT if the Secret has changed since it was seen, since it may then be someone else's. */
export async function removeSecret(writer: Writer<Secret>, { metadata }: KubeObject): Promise<void> {
  const { name, uid, resourceVersion } = metadata;
  await unless(writer.delete(name, { uid, resourceVersion }), 'NOT_FOUND').catch((error) => {
    throw fitToShow(error);
  });
}

async function make(writer: Writer<Secret>, change: SecretAction): Promise<Secret> {
  if (!('body' in change)) return change.found;
  if (change.verb === 'patch') return writer.patch(change.found.metadata.name, 'merge', change.body);
  if (change.verb === 'replace') await removeSecret(writer, change.found);
  return writer.create(change.body);
}

function fitToShow(error: unknown): unknown {
  return withoutSecrets(error, 'the change to the pull Secret');
}

export function secretWriter({ client }: LeaderTerm, namespace: string): Writer<Secret> {
  return client.writer(backgroundContext(), KINDS.Secret, namespace);
}
