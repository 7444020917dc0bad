// A workflow's graph, which scrolls, zooms and is dragged. Its caller says how each step and route looks.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { classes, number } from "../format";
import { edgeKey, START, type Outline, type Step } from "../model/outline";
import { Icon } from "../parts/Icon";
import { layOut, type Layout } from "./layout";

/** The most steps that are drawn. */
const MAX_STEPS = 1000;
/** A step that is nearer to the edge of the view is brought to its middle. */
const MARGIN = 60;
/** The width of window from which the graph may have the activity beside it. */
const THREE_COLUMNS = 1200;
const ZOOM = { min: 0.1, max: 2, step: 1.25, readable: 0.8 };

export interface EdgeLook {
  tone: "plain" | "faint" | "taken" | "failing";
  times?: number;
}

interface Props {
  /** Shown after the trail. */
  title: string;
  outline: Outline;
  /** The number of rows in each open group. */
  rows: ReadonlyMap<string, number>;
  node: (step: Step) => ComponentChildren;
  edge: (from: string, to: string, onError: boolean) => EdgeLook;
  /** The step to bring into view. */
  focus?: string;
  /** The way back from a sub-workflow. */
  trail: { label: string; open: () => void }[];
}

export function Graph(props: Props) {
  const { title, outline, rows, trail } = props;
  const layout = useMemo(
    () => (outline.steps.length > MAX_STEPS ? undefined : layOut(outline, rows)),
    [outline, JSON.stringify([...rows])],
  );
  // A wide graph gets two columns, and keeps them so that the panes do not jump back and forth.
  const isWide = useRef(false);
  isWide.current ||= innerWidth < THREE_COLUMNS || (layout?.width ?? 0) * ZOOM.readable > innerWidth / 3;
  return (
    <section class={classes("pane graph", isWide.current && "wide")} aria-label="Graph">
      <nav class="bar trail" aria-label="Workflows">
        {trail.map(({ label, open }) => (
          <>
            <button class="link" onClick={open}>
              {label}
            </button>
            <Icon name="chevron" />
          </>
        ))}
        <h2>{trail.length ? title : "Graph"}</h2>
      </nav>
      {layout ? (
        <Canvas key={`${trail.length} ${outline.name}`} layout={layout} {...props} />
      ) : (
        <p class="empty">
          This workflow has {number(outline.steps.length)} steps, and a graph shows {number(MAX_STEPS)} at most.
        </p>
      )}
    </section>
  );
}

function Canvas({ layout, node, edge, focus }: Props & { layout: Layout }) {
  const viewport = useRef<HTMLDivElement>(null);
  const [chosenZoom, setZoom] = useState<number>();
  const zoom = chosenZoom ?? 1;
  const [hovered, setHovered] = useState<string>();
  const lastUserScroll = useRef(0);
  const zoomTo = (wanted: number) => setZoom(Math.min(ZOOM.max, Math.max(ZOOM.min, wanted)));
  const fitting = () => {
    const { clientWidth = 0, clientHeight = 0 } = viewport.current ?? {};
    return Math.min(1, clientWidth / layout.width, clientHeight / layout.height);
  };

  useLayoutEffect(() => zoomTo(Math.max(ZOOM.readable, fitting())), []);

  // Zooming keeps the middle of the view where it is.
  const lastZoom = useRef(zoom);
  useLayoutEffect(() => {
    const [view, ratio] = [viewport.current, zoom / lastZoom.current];
    lastZoom.current = zoom;
    if (!view) return;
    const scaled = (offset: number, size: number) => offset && (offset + size / 2) * ratio - size / 2;
    view.scrollTo(scaled(view.scrollLeft, view.clientWidth), scaled(view.scrollTop, view.clientHeight));
  }, [zoom]);

  useLayoutEffect(() => {
    const view = viewport.current;
    const box = layout.nodes.find(({ name }) => name === (focus ?? START))?.box;
    if (!view || !box || !chosenZoom || Date.now() - lastUserScroll.current < 5000) return;
    const centred = (start: number, length: number, offset: number, size: number) =>
      start * zoom < offset + MARGIN || (start + length) * zoom > offset + size - MARGIN
        ? (start + length / 2) * zoom - size / 2
        : offset;
    view.scrollTo(
      centred(box.left, box.width, view.scrollLeft, view.clientWidth),
      centred(box.top, box.height, view.scrollTop, view.clientHeight),
    );
  }, [focus, layout, !chosenZoom]);

  // Hovering and zooming leave the cards as they are.
  const cards = useMemo(() => layout.nodes.map(({ step, sign }) => (step ? node(step) : sign)), [layout, node]);

  return (
    <div class="canvas">
      <div
        class="viewport"
        ref={viewport}
        onClick={() => (lastUserScroll.current = 0)}
        onWheel={(event) => {
          lastUserScroll.current = Date.now();
          if (!event.ctrlKey && !event.metaKey) return;
          event.preventDefault();
          zoomTo(zoom * Math.exp(-event.deltaY / 300));
        }}
        onPointerMove={(event) => {
          if (event.buttons !== 1) return;
          lastUserScroll.current = Date.now();
          if (event.pointerType === "mouse") event.currentTarget.scrollBy(-event.movementX, -event.movementY);
        }}
      >
        <div class="sheet" style={{ width: `${layout.width * zoom}px`, height: `${layout.height * zoom}px` }}>
          <div class="drawing" style={{ transform: `scale(${zoom})` }}>
            <Edges layout={layout} edge={edge} hovered={hovered} />
            {layout.nodes.map(({ name, step, box }, index) => (
              <div
                key={name}
                class={step ? "slot" : "slot terminal"}
                style={pixels({ ...box })}
                onPointerEnter={() => setHovered(name)}
                onPointerLeave={() => setHovered(undefined)}
              >
                {cards[index]}
              </div>
            ))}
          </div>
        </div>
      </div>
      <div class="zoom">
        <button aria-label="Zoom out" title="Zoom out" onClick={() => zoomTo(zoom / ZOOM.step)}>
          <Icon name="minus" />
        </button>
        <button aria-label="Zoom in" title="Zoom in" onClick={() => zoomTo(zoom * ZOOM.step)}>
          <Icon name="plus" />
        </button>
        <button aria-label="Fit the graph" title="Fit the graph" onClick={() => zoomTo(fitting())}>
          <Icon name="fit" />
        </button>
      </div>
    </div>
  );
}

function Edges({ layout, edge, hovered }: { layout: Layout; edge: Props["edge"]; hovered?: string }) {
  const edges = layout.edges.map((it) => {
    const { tone, times = 0 } = edge(it.from, it.to, it.onError);
    const look = classes(tone, it.onError && "on-error");
    const style = classes(look, (it.from === hovered || it.to === hovered) && "near");
    return { ...it, key: edgeKey(it.from, it.to, it.onError), times, look, style };
  });
  const markerOf = (look: string) => look.replace(" ", "-");
  return (
    <>
      <svg class="edges" width={layout.width} height={layout.height} aria-hidden="true">
        {[...new Set(edges.map(({ look }) => look))].map((look) => (
          <marker
            id={markerOf(look)}
            class={look}
            orient="auto"
            markerUnits="userSpaceOnUse"
            refX="7"
            overflow="visible"
          >
            <path d="M0,-4L8,0L0,4z" />
          </marker>
        ))}
        {edges.map(({ key, from, to, path, look, style }) => (
          <path
            key={key}
            class={`edge ${style}`}
            data-route={`${from} ${to}`}
            d={path}
            marker-end={`url(#${markerOf(look)})`}
          />
        ))}
      </svg>
      {edges
        .filter(({ label, times }) => label || times > 1)
        .map(({ key, label, title, middle, style, times }) => (
          <span key={key} class={`edge-label ${style}`} title={title} style={pixels({ left: middle.x, top: middle.y })}>
            {label}
            {times > 1 && <b>×{times}</b>}
          </span>
        ))}
    </>
  );
}

function pixels(lengths: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));
}
