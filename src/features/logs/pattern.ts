import { RE2JS, RE2JSSyntaxException } from 're2js';
import type { LogLine } from '../../kube/streams/pod-log.ts';
import { Failure, invalid } from '../../lib/errors.ts';

export interface PatternOptions {
  regex?: boolean;
  ignoreCase?: boolean;
}

/**
 * A match takes time in proportion to the expression's instructions times the line's length, and cannot be
 * interrupted, so both are bounded. `reach` is how many characters of a line are tried.
 */
export const REGEX_LIMITS = { length: 500, instructions: 500, reach: 16_384 };
const TURN_MS = 2;

/** Picks log lines by plain text or by a regular expression. */
export class LinePattern {
  /** Equal for patterns that pick the same lines. For plain text it is the text, as released cursors have it. */
  readonly key: unknown;
  /** Whether a line that did not match was too long to be tried in full. */
  hasCutLines = false;
  readonly #matches: (text: string) => boolean;

  /** `path` names the argument. `nextTurn` lets other tenants' work run. */
  constructor(
    path: string,
    source: string,
    { regex = false, ignoreCase = false }: PatternOptions,
    private readonly nextTurn: () => Promise<void>,
  ) {
    this.key = regex || ignoreCase ? [source, regex, ignoreCase] : source;
    const lowerCase = source.toLowerCase();
    if (regex) this.#matches = this.#matcherOf(compile(path, source, ignoreCase));
    else this.#matches = (text) => (ignoreCase ? text.toLowerCase().includes(lowerCase) : text.includes(source));
  }

  /** The lines that match, as far as it got before `signal` aborted. */
  async filter(lines: LogLine[], signal: AbortSignal): Promise<LogLine[]> {
    const matching: LogLine[] = [];
    let turnEnd = 0;
    for (const line of lines) {
      if (performance.now() > turnEnd) {
        await this.nextTurn();
        if (signal.aborted) break;
        turnEnd = performance.now() + TURN_MS;
      }
      if (this.#matches(line.text)) matching.push(line);
    }
    return matching;
  }

  #matcherOf(expression: RE2JS): (text: string) => boolean {
    return (text) => {
      // `test` is up to three times as fast, but keeps up to 8 MB of states for each stream's expression.
      const found = expression.matcher(text.slice(0, REGEX_LIMITS.reach)).find();
      this.hasCutLines ||= !found && text.length > REGEX_LIMITS.reach;
      return found;
    };
  }
}

function compile(path: string, source: string, ignoreCase: boolean): RE2JS {
  const tooLarge = (what: string) => new Failure('LIMIT_EXCEEDED', `${path}: a regular expression ${what}`);
  if (source.length > REGEX_LIMITS.length) throw tooLarge(`has at most ${REGEX_LIMITS.length} characters`);
  try {
    const expression = RE2JS.compile(source, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
    if (expression.programSize() <= REGEX_LIMITS.instructions) return expression;
    throw tooLarge(`compiles to at most ${REGEX_LIMITS.instructions} instructions: lower the counts in its {}`);
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    // The whole message would quote the pattern, which may be a secret that somebody is looking for.
    throw invalid(path, `${error.getDescription()}. The syntax is RE2's, which has no lookaround or backreference`);
  }
}
