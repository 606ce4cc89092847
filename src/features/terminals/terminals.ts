import type { Sql } from '../../db/sql.ts';
import { KINDS } from '../../kube/kinds.ts';
import type { TerminalIo } from '../../kube/streams/terminal.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import { type AuditedMutation, backgroundContext } from '../access/audited-mutation.ts';
import { SYSTEM, tenantOf } from '../access/caller.ts';
import { mention } from '../access/mentions.ts';
import type { Sessions } from '../access/sessions.ts';
import type { AuditLog } from '../activity/audit-log.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { checkCommand, containerForExec, type ExecTarget, execFailure } from '../workloads/exec.ts';
import type { Pod } from '../workloads/workloads.ts';
import { clientWhileAllowed } from './permission.ts';
import { findShell } from './shell.ts';
import { issueTicket, redeemTicket, type TicketContent } from './tickets.ts';

/** How a terminal has ended. It has neither if its user has left. */
export interface TerminalEnd {
  exitCode?: number;
  error?: unknown;
}

/** Whoever has presented a ticket. */
export interface TerminalUser extends TerminalIo {
  /** Aborts with null when the user has left, or with an error to end the terminal for. */
  signal: AbortSignal;
  end(end: TerminalEnd): void;
}

interface Dependencies {
  sql: Sql;
  sessions: Sessions;
  clusters: Clusters;
  auditLog: AuditLog;
  log: Log;
}

/** Gives out tickets for terminals in pods, and runs the terminals of those that come back to this replica. */
export class Terminals {
  /** The tenant of each open terminal. */
  readonly #open = new Map<AbortController, string>();

  constructor(
    private readonly deps: Dependencies,
    private readonly limits: { maxTerminals: number; ticketMs: number },
  ) {}

  get count(): number {
    return this.#open.size;
  }

  /** Gives a ticket. `token` is the caller's. */
  async open(
    audit: AuditedMutation,
    client: ClusterClient,
    input: ExecTarget & { command?: string[] },
    token: string,
  ): Promise<string> {
    const [{ namespace, pod, command }, { caller }] = [input, audit];
    const pods = client.writer<Pod>(audit, KINDS.Pod, namespace);
    if (command) checkCommand(command);
    const container = await containerForExec(audit, client, pods, input);
    this.#requireRoom(tenantOf(caller));
    const { id, projectId, name } = client.cluster.record;
    const [actor, cluster] = [
      { id: caller.id, name: caller.name },
      { id, projectId, name },
    ];
    const content = { token, actor, cluster, namespace, pod, container, command };
    return audit.commit((tx) => issueTicket(tx, tenantOf(caller), content, this.limits.ticketMs));
  }

  /** Runs a ticket's terminal, tells the user how it has ended, and then records that. It does not fail. */
  async serve(ticket: string, user: TerminalUser): Promise<void> {
    const startedAt = Date.now();
    let content: TicketContent | undefined;
    let end: TerminalEnd;
    try {
      content = await redeemTicket(this.deps.sql, ticket);
      end = { exitCode: await this.#run(content, user) };
    } catch (error) {
      end = { error: error ?? undefined };
    }
    user.end(end);
    if (content) await this.#record(content, end, Math.round((Date.now() - startedAt) / 1000));
  }

  async #run(content: TicketContent, user: TerminalUser): Promise<number | undefined> {
    const { namespace, pod, container, command } = content;
    const session = await this.deps.sessions.authenticate(content.token);
    const { cluster } = await this.deps.clusters.clientFor(SYSTEM, content.cluster.id);
    return withChildSignal(user.signal, async (terminal) => {
      this.#requireRoom(tenantOf(session.caller));
      this.#open.set(terminal, tenantOf(session.caller));
      try {
        const client = await clientWhileAllowed(session, cluster, content, terminal);
        const context = backgroundContext(client.caller);
        const pods = client.writer<Pod>(context, KINDS.Pod, namespace);
        await containerForExec(context, client, pods, content);
        const words = command ?? (await findShell(pods, pod, container, terminal.signal));
        const { exitCode, refusal } = await pods.terminal(pod, { container, words }, user, terminal.signal);
        if (refusal !== undefined) throw execFailure(refusal);
        return exitCode;
      } finally {
        this.#open.delete(terminal);
      }
    });
  }

  #requireRoom(tenant: string): void {
    const { maxTerminals } = this.limits;
    if ([...this.#open.values()].filter((each) => each === tenant).length < maxTerminals) return;
    const limit = `a caller may have ${maxTerminals} terminals open (FAIRLEAD_MAX_TERMINALS)`;
    throw new Failure('LIMIT_EXCEEDED', `${limit}: close one first`);
  }

  async #record(content: TicketContent, { exitCode, error }: TerminalEnd, seconds: number): Promise<void> {
    const { actor, cluster, namespace, pod, container } = content;
    const code = error === undefined ? undefined : error instanceof Failure ? error.code : 'INTERNAL';
    const outcome = !code ? 'OK' : failedWith(error, 'FORBIDDEN', 'UNAUTHENTICATED') ? 'DENIED' : 'FAILED';
    const subject = {
      projectId: cluster.projectId,
      clusterId: cluster.id,
      namespace,
      mentions: [mention(KINDS.Pod, namespace)],
      data: { cluster: cluster.name, pod, container, seconds, exitCode, error: code },
    };
    await this.deps.sql
      .transaction((tx) => this.deps.auditLog.report(tx, 'terminal.closed', outcome, subject, actor))
      .catch((err) => this.deps.log.error({ err, actor, subject }, 'could not store an activity entry'));
  }
}
