import { eq } from 'drizzle-orm';
import { listingByName } from '../../db/listing.ts';
import { orConflict, type Sql } from '../../db/sql.ts';
import { projects } from '../../db/tables/access.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { isId, newId } from '../../lib/ids.ts';
import type { Listing } from '../../lib/listing.ts';
import { checkName, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from './audited-mutation.ts';
import { authoritiesOf, type Caller, requireOperator, seesProject } from './caller.ts';
import { byAnyAuthority, inOwnProject } from './conditions.ts';

export type Project = typeof projects.$inferSelect;

const DEFAULT = 'default';

export class Projects {
  private constructor(
    private readonly sql: Sql,
    readonly defaultId: string,
  ) {}

  /** Makes the project `default` if this is the first start. */
  static async open(sql: Sql): Promise<Projects> {
    // An upsert would wait for the row's lock, which a busy replica's transactions may hold without a break.
    const find = () => sql.select().from(projects).where(eq(projects.name, DEFAULT));
    if ((await find()).length === 0)
      await sql
        .insert(projects)
        .values({ id: newId('Project'), name: DEFAULT })
        .onConflictDoNothing();
    const [row] = await find();
    if (!row) throw new Error('there is no default project');
    return new Projects(sql, row.id);
  }

  /** The id of the project to use when the caller names none. Undefined for a person without a grant. */
  homeOf(caller: Caller): string | undefined {
    const [home, ...others] = new Set(authoritiesOf(caller).map(({ projectId }) => projectId ?? this.defaultId));
    if (others.length > 0) throw invalid('project', 'you have grants in several projects, so name one');
    return home;
  }

  async find(caller: Caller, idOrName = this.homeOf(caller)): Promise<Project | undefined> {
    if (idOrName === undefined || !isPrintable(idOrName)) return undefined;
    const column = isId('Project', idOrName) ? projects.id : projects.name;
    const [project] = await this.sql.select().from(projects).where(eq(column, idOrName));
    return project && seesProject(caller, project.id) ? project : undefined;
  }

  /** The project that a mutation works in. */
  async require(audit: AuditedMutation, idOrName: string | undefined): Promise<Project> {
    const project = await this.find(audit.caller, idOrName);
    if (!project) throw new Failure('NOT_FOUND', `there is no project "${idOrName}"`);
    audit.note({ projectId: project.id });
    return project;
  }

  list(caller: Caller): Listing<Project> {
    return listingByName(
      this.sql,
      projects,
      byAnyAuthority(caller, (authority) => inOwnProject(projects.id, authority)),
    );
  }

  async create(audit: AuditedMutation, name: string): Promise<Project> {
    requireOperator(audit.caller, 'creating a project');
    const project = { id: newId('Project'), name: checkName('name', name), lastActivity: 0, createdAt: new Date() };
    await audit.commit(async (tx) => {
      await orConflict(tx.insert(projects).values(project), `there is already a project "${name}"`);
      audit.note({ projectId: project.id });
    });
    return project;
  }
}
