import { getNamedType, isAbstractType, type OperationDefinitionNode } from 'graphql';
import { type CompiledQuery, compileQuery, isCompiledQuery } from 'graphql-jit';
import { LRUCache } from 'lru-cache';
import type { Operation } from './operation.ts';

/** To compile takes about as long as to interpret this much cost, of which each execution counts for `COST_OF_START`. */
const [WORTH_COMPILING, COST_OF_START] = [2000, 100];
/** In fields of code. One operation's are compiled at one go, and all are kept in memory. */
const SIZE = { maxEntrySize: 600, maxSize: 30_000 };

/** Compiles operations that repeat with graphql-jit, which executes them several times as fast. */
export class Compiler {
  readonly #compiled = new LRUCache<OperationDefinitionNode, CompiledQuery>(SIZE);
  /** The cost that has been interpreted. It is negative for an operation that is never compiled. */
  readonly #spent = new WeakMap<OperationDefinitionNode, number>();

  /** The operation's code, if it has been worth making. */
  compiled(operation: Operation): CompiledQuery | undefined {
    const { schema, document, definition } = operation;
    if ((this.#spent.get(definition) ?? 0) >= WORTH_COMPILING) {
      const size = sizeOfCode(operation);
      const code = size <= SIZE.maxEntrySize && compileQuery(schema, document, definition.name?.value);
      const isMade = code && isCompiledQuery(code);
      if (isMade) this.#compiled.set(definition, code, { size });
      this.#spent.set(definition, isMade ? 0 : Number.NEGATIVE_INFINITY);
    }
    return this.#compiled.get(definition);
  }

  noteInterpreted({ definition }: Operation, cost: number): void {
    if (this.#compiled.has(definition)) return;
    this.#spent.set(definition, (this.#spent.get(definition) ?? 0) + COST_OF_START + cost);
  }
}

/** About how many fields get code. It is infinite for an operation that must be interpreted. */
function sizeOfCode({ schema, definition, fields, expandedFields }: Operation): number {
  // An execution that fails is made again by the interpreter, so it must be cheap and safe to repeat.
  const isRepeatable = fields.every(
    ({ field }) => !field.extensions.sendsRequest && !field.args.some(({ extensions }) => extensions.notLive),
  );
  // Names become keys of object literals, where `__proto__` is special.
  const names = [
    ...fields.map(({ node }) => node.alias?.value),
    ...(definition.variableDefinitions ?? []).map(({ variable }) => variable.name.value),
  ];
  const hasPlainNames = !names.some((name) => name && (name.startsWith('__') || name in Object.prototype));
  if (definition.operation === 'mutation' || !isRepeatable || !hasPlainNames) return Number.POSITIVE_INFINITY;
  // What is selected of an interface gets code for each type that implements it.
  const types = fields.map(({ field }) => getNamedType(field.type)).filter(isAbstractType);
  return expandedFields * Math.max(1, ...types.map((type) => schema.getPossibleTypes(type).length));
}
