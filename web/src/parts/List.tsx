// A list of any length, of which only the rows in view are rendered. It is one stop for the Tab key.

import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes } from "../format";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 8;

interface Props<T> {
  label: string;
  rows: readonly T[];
  /** Shown when there are no rows. */
  empty?: string;
  render: (row: T) => ComponentChildren;
  /** The row that stands for it is marked, and brought into view when it changes. */
  selection?: { value: unknown; of: (row: T) => unknown };
  onSelect: (row: T) => void;
  /** Makes it a tree. `expanded` is absent for a row that has nothing inside. */
  tree?: { describe: (row: T) => { depth: number; expanded?: boolean }; toggle: (row: T) => void };
  /** Keeps the last row in view as rows are added, unless the reader has scrolled up. */
  follow?: boolean;
}

export function List<T>({
  label,
  rows,
  empty = "Nothing to show.",
  render,
  selection,
  onSelect,
  tree,
  follow,
}: Props<T>) {
  const id = useId();
  const element = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(0);
  const active = Math.min(cursor, rows.length - 1);

  useLayoutEffect(() => {
    if (follow && isAtEnd.current) element.current?.scrollTo(0, rows.length * ROW_HEIGHT);
  }, [rows.length]);

  const moveTo = (index: number) => {
    const view = element.current;
    setCursor(index);
    view?.scrollTo(
      0,
      Math.min(index * ROW_HEIGHT, Math.max(view.scrollTop, (index + 1) * ROW_HEIGHT - view.clientHeight)),
    );
  };
  const selected = selection?.value ? rows.findIndex((row) => selection.of(row) === selection.value) : -1;
  useLayoutEffect(() => {
    if (selected >= 0) moveTo(selected);
  }, [selection?.value, selected < 0]);

  const onKeyDown = (event: KeyboardEvent) => {
    const [view, row] = [element.current, rows[active]];
    if (!view || row === undefined) return;
    const page = Math.floor(view.clientHeight / ROW_HEIGHT);
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    const expanded = tree?.describe(row).expanded;
    if (move) moveTo(Math.max(0, Math.min(rows.length - 1, active + move)));
    else if (event.key === "Enter" || event.key === " ") onSelect(row);
    else if (expanded !== undefined && event.key === (expanded ? "ArrowLeft" : "ArrowRight")) tree?.toggle(row);
    else return;
    event.preventDefault();
  };

  if (!rows.length) return <p class="empty">{empty}</p>;
  const first = Math.max(0, Math.min(rows.length - 1, Math.floor(top / ROW_HEIGHT)) - SPARE_ROWS);
  const shown = rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  return (
    <div
      class="list"
      ref={element}
      role={tree ? "tree" : "listbox"}
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={active >= first && active < first + shown.length ? `${id}-${active}` : undefined}
      onKeyDown={onKeyDown}
      onScroll={({ currentTarget: view }) => {
        isAtEnd.current = view.scrollTop + view.clientHeight > view.scrollHeight - ROW_HEIGHT;
        setTop(view.scrollTop);
      }}
    >
      <div role="none" style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}>
        {shown.map((row, offset) => {
          const [index, node] = [first + offset, tree?.describe(row)];
          return (
            <div
              key={index}
              id={`${id}-${index}`}
              class={classes("row", index === active && "active")}
              role={tree ? "treeitem" : "option"}
              aria-selected={index === selected}
              aria-level={node && node.depth + 1}
              aria-expanded={node?.expanded}
              onClick={() => {
                setCursor(index);
                onSelect(row);
              }}
            >
              {render(row)}
            </div>
          );
        })}
      </div>
    </div>
  );
}
