import { type Failure, invalid } from '../../lib/errors.ts';
import { type Quote, type RawValue, warningsAbout } from './dotenv-warnings.ts';

export interface Assignment {
  key: string;
  value: string;
  /** Where it starts, from 1. */
  line: number;
  /** Ways in which its author may have meant something else. */
  warnings: string[];
}

const BLANKS = /[^\S\n]*/y;
const EXPORT = /export[^\S\n]+/y;
const NAME = /[^\s=]*/y;
const EQUALS = /[^\S\n]*=/y;
const REST_OF_LINE = /[^\n]*/y;
const AFTER_QUOTE = /[^\S\n]*(?:#|\n|$)/y;

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\', $: '$' };
const QUOTE_IT = 'a value of several lines needs quotes around it';

/**
 * The assignments of a .env file, in order and in one pass. Nothing is expanded. Any line may be part of a secret, so
 * an error gives its number and none of its text. `path` is the argument that holds the file.
 */
export function readDotenv(text: string, path: string): Assignment[] {
  return new Reader(text.replace(/\r\n?/g, '\n'), path).read();
}

class Reader {
  #at = 0;
  #line = 1;

  constructor(
    private readonly text: string,
    private readonly path: string,
  ) {}

  read(): Assignment[] {
    const nul = this.text.indexOf('\0');
    if (nul !== -1) {
      this.#line += countLineBreaks(this.text.slice(0, nul));
      throw this.#fault('it holds a NUL character; if the file is UTF-16, save it as UTF-8');
    }
    const assignments: Assignment[] = [];
    for (; this.#at < this.text.length; this.#at++, this.#line++) {
      // A byte order mark counts as a blank.
      this.#take(BLANKS);
      const first = this.text[this.#at];
      if (first === '#') this.#take(REST_OF_LINE);
      else if (first !== '\n' && first !== undefined) assignments.push(this.#assignment(assignments.at(-1)));
    }
    return assignments;
  }

  #assignment(previous: Assignment | undefined): Assignment {
    const line = this.#line;
    this.#take(EXPORT);
    const key = this.#take(NAME);
    if (key === '' || this.#take(EQUALS) === '') throw this.#fault('expected NAME=value');
    const gap = this.#take(BLANKS);
    const first = this.text[this.#at];
    const raw = first === '"' || first === "'" || first === '`' ? this.#quoted(first) : this.#bare(gap);
    if (!raw.quote) {
      if (opensPem(raw.body)) throw this.#fault(QUOTE_IT);
      if (previous?.line === line - 1 && endsBase64(previous.value, `${key}=${raw.body}`)) {
        throw this.#fault(`it looks like the end of the value above, and ${QUOTE_IT}`);
      }
    }
    return { key, value: valueIn(raw), line, warnings: warningsAbout(key, raw) };
  }

  /** A comment starts at a # that follows a blank. */
  #bare(gap: string): RawValue {
    const rest = gap + this.#take(REST_OF_LINE);
    const comment = rest.search(/\s#/);
    const end = comment === -1 ? rest.length : comment;
    return { body: rest.slice(0, end).trim(), after: rest.slice(end) };
  }

  #quoted(quote: Quote): RawValue {
    const opened = this.#line;
    const end = this.#closing(quote);
    if (end === undefined) throw this.#fault(`the opening ${quote} is never closed`);
    const body = this.text.slice(this.#at + 1, end);
    this.#at = end + 1;
    if (!this.#matches(AFTER_QUOTE, this.#at)) {
      const closed = opened + countLineBreaks(body);
      throw this.#fault(
        closed === opened
          ? `text follows the closing ${quote}; to keep a quote in a value, put the other kind around it`
          : `the opening ${quote} is closed on line ${closed}, where text follows it: is a closing ${quote} missing?`,
      );
    }
    this.#line += countLineBreaks(body);
    return { quote, body, after: this.#take(REST_OF_LINE) };
  }

  /** Outside double quotes a backslash escapes only a quote that could not end the value, so 'C:\dir\' is whole. */
  #closing(quote: Quote): number | undefined {
    const text = this.text;
    for (let at = this.#at + 1; at < text.length; at++) {
      if (text[at] === quote) return at;
      if (text[at] !== '\\') continue;
      if (quote === '"' || (text[at + 1] === quote && !this.#matches(AFTER_QUOTE, at + 2))) at++;
    }
    return undefined;
  }

  #matches(pattern: RegExp, at: number): boolean {
    pattern.lastIndex = at;
    return pattern.test(this.text);
  }

  #take(pattern: RegExp): string {
    const from = this.#at;
    if (this.#matches(pattern, from)) this.#at = pattern.lastIndex;
    return this.text.slice(from, this.#at);
  }

  #fault(message: string): Failure {
    return invalid(this.path, message, this.#line);
  }
}

function valueIn({ quote, body }: RawValue): string {
  if (quote === '"') return body.replace(/\\(.)/gs, (written, letter: string) => ESCAPES[letter] ?? written);
  return quote ? body.replaceAll(`\\${quote}`, quote) : body;
}

function countLineBreaks(text: string): number {
  return text.split('\n').length - 1;
}

function opensPem(value: string): boolean {
  return value.startsWith('-----BEGIN ') && !value.includes('-----END ');
}

/** The padding of wrapped base64 makes its last line read as NAME=, which would show part of a secret as a key. */
function endsBase64(above: string, line: string): boolean {
  const isWrapped = [60, 64, 76].includes(above.length) && !/[^A-Za-z0-9+/]/.test(above) && /[G-Zg-z]/.test(above);
  return isWrapped && line.length % 4 === 0 && /^[A-Za-z0-9+/]+==?$/.test(line) && /[a-z]|==/.test(line);
}
