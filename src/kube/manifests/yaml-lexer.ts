import { Lexer } from 'yaml';

/** The private parts of `yaml`'s lexer that are used here. The package's version is pinned for their sake. */
type Internals = Record<(typeof METHODS)[number], () => Generator<string, string>> & {
  indentNext: number;
};

const METHODS = ['parseQuotedScalar', 'parseFlowCollection'] as const;

/** A lexer that, like kubectl's and unlike the specification, lets quotes, `[…]` and `{…}` go on at any indentation. */
export function kubectlLexer(): Lexer {
  const lexer = new Lexer();
  // The library has no option for this.
  const internals = lexer as unknown as Internals;
  for (const name of METHODS) {
    const original = internals[name];
    internals[name] = function* () {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next = yield* original.call(internals);
      internals.indentNext = indentNext;
      return next;
    };
  }
  return lexer;
}
