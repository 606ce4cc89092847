import { type DocumentNode, type FragmentDefinitionNode, Kind, type SelectionSetNode, visit } from 'graphql';
import { Failure } from '../../lib/errors.ts';

export interface DocumentLimits {
  maxDepth: number;
  maxAliases: number;
  maxCost: number;
}

export const MAX_TOKENS = 20_000;
/** With fragments written out. The introspection query has about 250. */
const MAX_SELECTIONS = 5000;
/** Validation compares every two fields that share a name, so its cost is the square of this. */
const MAX_REPEATS = 100;
/** Of lists and objects in one value, which graphql-js and JSON.stringify walk by recursion. */
const MAX_NESTING = 64;

export function tooLarge(what: string): Failure {
  return new Failure('LIMIT_EXCEEDED', `the operation has ${what}`);
}

export function bodyTooLarge(maxBytes: number): Failure {
  return tooLarge(`more than ${maxBytes} bytes (FAIRLEAD_MAX_BODY_BYTES)`);
}

function nestedTooDeeply(): Failure {
  return tooLarge(`lists or objects nested more than ${MAX_NESTING} deep`);
}

export function checkVariables(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > MAX_NESTING) throw nestedTooDeeply();
  for (const each of Array.isArray(value) ? value : Object.values(value)) checkVariables(each, depth + 1);
}

function checkLiterals(document: DocumentNode): void {
  let depth = 0;
  const nesting = {
    enter() {
      if (++depth > MAX_NESTING) throw nestedTooDeeply();
    },
    leave: () => void depth--,
  };
  visit(document, { ListValue: nesting, ObjectValue: nesting, ListType: nesting });
}

/**
 * Refuses a document that is too large once its fragments are written out. It runs before validation, which is what
 * such a document would make slow, so it takes unknown and circular fragments in its stride.
 */
export function checkLimits(document: DocumentNode, { maxDepth, maxAliases }: DocumentLimits): void {
  checkLiterals(document);
  const { definitions } = document;
  const fragments = new Map<string, FragmentDefinitionNode>();
  for (const each of definitions) if (each.kind === Kind.FRAGMENT_DEFINITION) fragments.set(each.name.value, each);
  const reached = new Set<FragmentDefinitionNode>();
  const open = new Set<FragmentDefinitionNode>();
  let selections = 0;
  let aliases = 0;

  function walk(set: SelectionSetNode, path: string, depth: number, repeats: Map<string, number>): void {
    for (const selection of set.selections) {
      if (++selections > MAX_SELECTIONS) throw tooLarge(`more than ${MAX_SELECTIONS} fields`);
      if (selection.kind === Kind.INLINE_FRAGMENT) walk(selection.selectionSet, path, depth, repeats);
      else if (selection.kind === Kind.FRAGMENT_SPREAD)
        enter(fragments.get(selection.name.value), path, depth, repeats);
      else {
        const fieldPath = `${path}.${(selection.alias ?? selection.name).value}`;
        repeats.set(fieldPath, (repeats.get(fieldPath) ?? 0) + 1);
        if (depth > maxDepth) throw tooLarge(`fields nested more than ${maxDepth} deep (FAIRLEAD_MAX_DEPTH)`);
        if (selection.alias && ++aliases > maxAliases)
          throw tooLarge(`more than ${maxAliases} aliases (FAIRLEAD_MAX_ALIASES)`);
        if ((repeats.get(fieldPath) ?? 0) > MAX_REPEATS)
          throw tooLarge(`one field more than ${MAX_REPEATS} times over`);
        if (selection.selectionSet) walk(selection.selectionSet, fieldPath, depth + 1, repeats);
      }
    }
  }

  function enter(
    fragment: FragmentDefinitionNode | undefined,
    path: string,
    depth: number,
    repeats: Map<string, number>,
  ) {
    if (!fragment || open.has(fragment)) return;
    reached.add(fragment);
    open.add(fragment);
    walk(fragment.selectionSet, path, depth, repeats);
    open.delete(fragment);
  }

  for (const each of definitions)
    if (each.kind === Kind.OPERATION_DEFINITION) walk(each.selectionSet, '', 1, new Map());
  for (const each of definitions) {
    if (each.kind === Kind.FRAGMENT_DEFINITION && !reached.has(each)) enter(each, '', 1, new Map());
  }
}
