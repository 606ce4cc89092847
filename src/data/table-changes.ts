import { getTableName, type Table } from 'drizzle-orm';
import type { Dependencies } from './dependencies.ts';

const ALL_PROJECTS = '';

/** Invalidates the work that has read a table, when a trigger says that a project's rows in it have changed. */
export class TableChanges {
  /** By table, and then by project. */
  readonly #dependents = new Map<string, Map<string, Set<Dependencies>>>();

  /** A null project stands for all. */
  depend(dependencies: Dependencies, table: Table, projectId: string | null): void {
    const [name, project] = [getTableName(table), projectId ?? ALL_PROJECTS];
    const projects = this.#dependents.get(name) ?? new Map<string, Set<Dependencies>>();
    const dependents = projects.get(project) ?? new Set();
    this.#dependents.set(name, projects.set(project, dependents));
    dependencies.join(dependents, () => dependents.size === 0 && projects.delete(project));
  }

  /** Without a project, any rows of the table may have changed, and without a table any at all. */
  invalidate(table?: string, projectId?: string): void {
    for (const projects of table ? [this.#dependents.get(table)] : this.#dependents.values()) {
      const concerned = projectId ? [projects?.get(projectId), projects?.get(ALL_PROJECTS)] : projects?.values();
      for (const dependents of concerned ?? []) for (const dependent of dependents ?? []) dependent.invalidate();
    }
  }

  /** For `Database.listen`. A trigger's payload is the table's name, a space, and the project's id if it is known. */
  readonly onNotify = async (payload = ''): Promise<void> => {
    const [table, projectId] = payload.split(' ');
    this.invalidate(table, projectId);
  };
}
