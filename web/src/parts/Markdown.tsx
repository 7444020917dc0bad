// Markdown from a model, a tool or a workflow. Its tokens become elements, so none of it is ever parsed as HTML.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createContext, type ComponentChildren } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { Code } from "./Code";

/** Longer text is shown as it is, since the lexer's time can grow with the square of its input. */
const MAX_CHARACTERS = 30_000;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

/** Shows a file of the run. Where there is none, a link to a file is text. */
export const OpenFile = createContext<((path: string) => void) | undefined>(undefined);

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => {
    try {
      return text.length > MAX_CHARACTERS ? undefined : nodes(Lexer.lex(text, { gfm: true, breaks: true }));
    } catch {
      // Deep nesting overflows the stack.
      return undefined;
    }
  }, [text]);
  return content ? <div class="markdown">{content}</div> : <Code text={text} />;
}

/** The start of a text, without its markup. */
export function firstLine(text: string): string {
  const words = (token: Token): string =>
    "tokens" in token && token.tokens ? token.tokens.map(words).join("") : token.raw;
  return Lexer.lex(text.trim().slice(0, 300).split("\n", 1).join("")).map(words).join("");
}

function nodes(tokens: Token[]): ComponentChildren[] {
  return (tokens as MarkedToken[]).map(node);
}

function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{nodes(token.tokens)}</p>;
    case "heading":
      return <p class={token.depth < 3 ? "heading large" : "heading"}>{nodes(token.tokens)}</p>;
    case "blockquote":
      return <blockquote>{nodes(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? <ol start={token.start || 1}>{nodes(token.items)}</ol> : <ul>{nodes(token.items)}</ul>;
    case "list_item":
      return <li>{nodes(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return <Code text={token.text} />;
    case "table":
      return <Table table={token} />;
    case "hr":
      return <hr />;
    case "br":
      return <br />;
    case "strong":
      return <strong>{nodes(token.tokens)}</strong>;
    case "em":
      return <em>{nodes(token.tokens)}</em>;
    case "del":
      return <del>{nodes(token.tokens)}</del>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <Link href={token.href}>{nodes(token.tokens)}</Link>;
    case "image":
      return <Link href={token.href}>[image: {token.text || token.href}]</Link>;
    case "html":
      return token.block ? <p class="verbatim">{token.text}</p> : token.text;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? nodes(token.tokens) : token.text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, entity);
  }
}

const entity = (written: string, name: string) => ENTITIES[name] ?? written;

function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const openFile = useContext(OpenFile);
  if (/^(https?:\/\/|mailto:)/i.test(href)) {
    return (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  }
  const path = href.replace(/^file:\/\//, "").replace(/[#?].*/s, "");
  if (!openFile || !path || /^([a-z][\w+.-]+:|\/\/)/i.test(path)) return <span title={href}>{children}</span>;
  return (
    <button type="button" class="link" title={path} onClick={() => openFile(decoded(path))}>
      {children}
    </button>
  );
}

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function Table({ table }: { table: Tokens.Table }) {
  return (
    <div class="scrolls" tabIndex={0}>
      <table>
        <tr>
          {table.header.map((cell) => (
            <th style={{ textAlign: cell.align }}>{nodes(cell.tokens)}</th>
          ))}
        </tr>
        {table.rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td style={{ textAlign: cell.align }}>{nodes(cell.tokens)}</td>
            ))}
          </tr>
        ))}
      </table>
    </div>
  );
}
