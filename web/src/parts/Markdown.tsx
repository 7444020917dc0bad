// Markdown from a model, a tool or a workflow. Its tokens become elements, so none of it is ever parsed as HTML.

import markdownIt, { type Token } from "markdown-it";
import { createContext, h, type ComponentChildren } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { Code } from "./Code";

/** Past any of these, text is shown as it is, a part at a time. */
const MAX_CHARACTERS = 200_000;
const MAX_TOKENS = 50_000;
/** A browser takes seconds to wrap a very long word, which is data rather than prose. */
const MAX_WORD = 3000;
/** Emphasis can be nested without end, and rendering it would overflow the stack. */
const MAX_DEPTH = 100;

const parser = markdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// `Link` decides what may be followed.
parser.validateLink = () => true;

/** Shows a file of the run. Where there is none, a link to a file is text. */
export const OpenFile = createContext<((path: string) => void) | undefined>(undefined);

/** Each line break is kept, as prompts and replies mean theirs, unless `reflow` is set. */
export function Markdown({ text, reflow = false }: { text: string; reflow?: boolean }) {
  const content = useMemo(() => {
    if (text.length > MAX_CHARACTERS || text.split(/\s/).some((word) => word.length > MAX_WORD)) return undefined;
    const tokens = parser.parse(text, {}).flatMap((token) => token.children ?? token);
    return tokens.length > MAX_TOKENS ? undefined : tree(tokens, reflow);
  }, [text]);
  return content ? <div class="markdown">{content}</div> : <Code text={text} />;
}

/** The start of a text, without its markup. */
export function firstLine(text: string): string {
  const tokens = parser.parse(text.trim().slice(0, 300).split("\n", 1).join(""), {});
  return tokens
    .flatMap((token) => token.children ?? [])
    .map((token) => token.content)
    .join("");
}

function tree(tokens: Token[], reflow: boolean): ComponentChildren[] {
  const outer: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting > 0) {
      outer.push({ token, siblings: children });
      children = [];
      continue;
    }
    const opened = token.nesting < 0 ? outer.pop() : undefined;
    const node = opened ? element(opened.token, children, outer.length) : leaf(token, reflow);
    children = opened?.siblings ?? children;
    children.push(node);
  }
  return children;
}

function element(token: Token, children: ComponentChildren[], depth: number): ComponentChildren {
  if (token.hidden || depth > MAX_DEPTH) return children.flat();
  switch (token.type) {
    case "heading_open":
      return <p class={/h[12]/.test(token.tag) ? "heading large" : "heading"}>{children}</p>;
    case "link_open":
      return <Link href={String(token.attrGet("href"))}>{children}</Link>;
    case "ordered_list_open":
      return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
    case "table_open":
      return (
        <div class="scrolls" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    default:
      // The parser's own tags, such as `p` and `td`. Only a cell has a style, which is its alignment.
      return h(token.tag, { class: String(token.attrGet("style") ?? "").replace("text-align:", "align-") }, children);
  }
}

function leaf(token: Token, reflow: boolean): ComponentChildren {
  switch (token.type) {
    case "fence":
    case "code_block":
      return <Code text={token.content} />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return <Link href={String(token.attrGet("src"))}>[image: {token.content || token.attrGet("src")}]</Link>;
    case "softbreak":
      return reflow ? " " : <br />;
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.content;
  }
}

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
