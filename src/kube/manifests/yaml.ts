import { setImmediate } from 'node:timers/promises';
import type { Alias, CST, Document, ParsedNode, Scalar, YAMLMap } from 'yaml';
import { Composer, isAlias, isMap, isScalar, isSeq, LineCounter, Parser } from 'yaml';
import { type ErrorCode, Failure } from '../../lib/errors.ts';
import { kubectlLexer } from './yaml-lexer.ts';
import { plainValue } from './yaml-scalar.ts';

/** The argument that a YAML text came in: its dotted path, and what a message calls it. */
export interface YamlSource {
  path: string;
  title: string;
}

export interface YamlLocation extends YamlSource {
  document: number;
  line: number;
}

/** Counts the YAML nodes and documents of all the texts in one request, against their limits. */
export class NodeBudget {
  nodes = 0;
  documents = 0;

  constructor(readonly maxNodes: number) {}
}

export interface YamlDocument {
  value: unknown;
  /** Where the value at `path` is written, or else the nearest one around it. */
  locationOf(path: readonly PropertyKey[]): YamlLocation;
}

/** A long scalar counts as several nodes, so that its aliases cannot get round the limit. */
const CHARACTERS_PER_NODE = 16;
const MAX_DEPTH = 200;
/** A document's syntax tree is held whole, at a few hundred bytes a token. A line has about eight. */
const MAX_TOKENS = 300_000;
const MAX_DOCUMENTS = 10_000;
const TOKENS_PER_TURN = 10_000;
/** Files that have been joined keep their byte order marks, before or after the `---` between them. */
const LEADING_BOM = /\ufeff(?<=(?:^|(?:^|\n)---(?: .*)?\n)\ufeff)|\ufeff(?<=\n\ufeff)(?=---\s)/g;
const TAG = 'tag:yaml.org,2002:';

const WITH_BARE_KEY = new WeakSet<object>();

/** Whether `value` was read from a map such as `{a: b,c}` or `{a:b}`, in which some text is a key with no colon. */
export function hasBareKey(value: unknown): boolean {
  return typeof value === 'object' && value !== null && WITH_BARE_KEY.has(value);
}

export function describe({ title, document, line }: YamlLocation): string {
  return `${title}, document ${document}, line ${line}`;
}

export function faultAt(location: YamlLocation, message: string, code: ErrorCode = 'INVALID_INPUT'): Failure {
  return new Failure(code, `${describe(location)}: ${message}`, [
    { path: location.path.split('.'), line: location.line, message },
  ]);
}

/** The documents of YAML or JSON text, as kubectl reads them. No message quotes the text, which may hold secrets. */
export async function* readYaml(text: string, source: YamlSource, budget: NodeBudget): AsyncGenerator<YamlDocument> {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const parser = new Parser(lines.addNewLine);
  let [document, tokens, turn] = [1, 0, 0];
  const locationIn = (number: number) => (offset: number) => ({
    ...source,
    document: number,
    line: lines.linePos(offset).line,
  });
  const tooMuch = (message: string) => faultAt(locationIn(document)(parser.offset), message, 'LIMIT_EXCEEDED');
  function* read(parsed: Iterable<CST.Token>) {
    for (const token of parsed) {
      if (token.type === 'error') throw syntaxFault(locationIn(document)(token.offset), token.message);
      if (token.type !== 'document') continue;
      if (++budget.documents > MAX_DOCUMENTS) throw tooMuch(`there are over ${MAX_DOCUMENTS} documents`);
      const at = locationIn(document++);
      tokens = 0;
      yield new Expansion(compose(token, at), at, budget).read();
    }
  }
  for (const lexeme of kubectlLexer().lex(normalised(text))) {
    if (++tokens > MAX_TOKENS)
      throw tooMuch(`a document has at most ${MAX_TOKENS} tokens: split a List into documents`);
    if (++turn % TOKENS_PER_TURN === 0) await setImmediate();
    for (const each of read(parser.next(lexeme))) yield each;
  }
  yield* read(parser.end());
}

function compose(token: CST.Document, at: (offset: number) => YamlLocation): Document.Parsed {
  let fault: Failure | undefined;
  const onError = (
    where: number | number[] | { offset: number },
    _code: string,
    message: string,
    isWarning = false,
  ) => {
    const [offset = 0] = typeof where === 'number' ? [where] : 'offset' in where ? [where.offset] : where;
    // kubectl takes a comment that follows a quote or a bracket with no space between.
    if (!isWarning && !message.startsWith('Comments must be separated')) fault ??= syntaxFault(at(offset), message);
  };
  // Charts repeat keys, and kubectl takes the last.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false });
  // Its own handler keeps an Error for each fault and warning, and a document of commas fills the heap with them.
  Object.assign(composer, { onError });
  const [document] = composer.compose([token]);
  if (fault || !document) throw fault;
  return document;
}

/** What follows a colon or a backslash in the parser's message is the text itself. */
function syntaxFault(location: YamlLocation, message: string): Failure {
  return faultAt(location, message.replace(/(: | \\).*/s, ''));
}

/** JSON objects that follow each other, as jq prints them, become documents on the same lines. */
function normalised(text: string): string {
  const unix = text.replace(/\r\n?/g, '\n').replace(LEADING_BOM, '');
  return /^\s*\{/.test(unix) ? unix.replace(/(\}[ \n]*\n)\{/g, '$1--- {') : unix;
}

/** Turns one document into JSON. An alias is expanded anew each time, so nothing is shared and all is counted. */
class Expansion {
  readonly #anchors = new Map<string, ParsedNode>();
  readonly #targets = new Map<Alias, ParsedNode>();

  constructor(
    private readonly document: Document.Parsed,
    private readonly at: (offset: number) => YamlLocation,
    private readonly budget: NodeBudget,
  ) {}

  read(): YamlDocument {
    const { contents, range } = this.document;
    const locationOf = (path: readonly PropertyKey[]): YamlLocation => {
      const node: unknown = path.length === 0 ? contents : this.document.getIn(path, true);
      const offset = isScalar(node) || isMap(node) || isSeq(node) ? node.range?.[0] : undefined;
      return offset === undefined && path.length > 0 ? locationOf(path.slice(0, -1)) : this.at(offset ?? range[0]);
    };
    return { value: this.#value(contents, 0), locationOf };
  }

  /** `via` is the outermost alias that is being expanded. */
  #value(node: ParsedNode | null, depth: number, via?: ParsedNode): unknown {
    if (!node) return null;
    this.budget.nodes += 1 + (isScalar(node) ? Math.floor(String(node.value).length / CHARACTERS_PER_NODE) : 0);
    if (this.budget.nodes > this.budget.maxNodes) {
      const message = `with their aliases expanded, the manifests have over ${this.budget.maxNodes} nodes (FAIRLEAD_MAX_YAML_NODES)`;
      throw this.#fault(via ?? node, message, 'LIMIT_EXCEEDED');
    }
    if (depth > MAX_DEPTH) throw this.#fault(via ?? node, `it holds itself, or is nested over ${MAX_DEPTH} deep`);
    if (isAlias(node)) return this.#value(this.#target(node), depth, via ?? node);
    if (node.anchor && !via) this.#anchors.set(node.anchor, node);
    if (isScalar(node)) return this.#scalar(node);
    if (isSeq(node)) return node.items.map((item) => this.#value(item, depth + 1, via));
    const map = Object.fromEntries(this.#entries(node, depth + 1, via));
    if (node.flow && node.items.some(({ value }) => !value)) WITH_BARE_KEY.add(map);
    return map;
  }

  #target(alias: Alias.Parsed): ParsedNode {
    const target = this.#targets.get(alias) ?? this.#anchors.get(alias.source);
    if (!target) throw this.#fault(alias, 'this alias has no anchor before it. Text that starts with * needs quotes');
    this.#targets.set(alias, target);
    return target;
  }

  /** Unlike in the YAML specification, a merge overrides the keys that come before it. */
  #entries(map: YAMLMap.Parsed, depth: number, via: ParsedNode | undefined): [string, unknown][] {
    return map.items.flatMap(({ key, value }): [string, unknown][] => {
      const [name, content] = [this.#value(key, depth, via), this.#value(value, depth, via)];
      if (typeof name === 'object')
        throw this.#fault(key ?? map, 'a key must be text. Is this a template with {{ }} left in it?');
      if (name !== '<<' || !isScalar(key) || key.type !== 'PLAIN') return [[String(name), content]];
      return (Array.isArray(content) ? content.toReversed() : [content]).flatMap((merged: unknown) => {
        if (typeof merged === 'object' && merged && !Array.isArray(merged)) return Object.entries(merged);
        throw this.#fault(key, '<< takes a map, or a list of maps');
      });
    });
  }

  #scalar(node: Scalar.Parsed): unknown {
    const text = String(node.value ?? '');
    if (node.tag === `${TAG}binary`) return Buffer.from(text, 'base64').toString();
    const isTyped = node.tag
      ? ['int', 'float', 'bool', 'null'].includes(node.tag.replace(TAG, ''))
      : node.type === 'PLAIN';
    const value = isTyped ? plainValue(text) : text;
    if (typeof value === 'number' && !Number.isFinite(value))
      throw this.#fault(node, 'JSON has no infinity and no NaN');
    return value;
  }

  #fault(node: ParsedNode, message: string, code?: ErrorCode): Failure {
    return faultAt(this.at(node.range[0]), message, code);
  }
}
