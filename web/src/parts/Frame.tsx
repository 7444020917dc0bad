// What surrounds the content of every view.

import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "./Icon";

export function Header({ home, children }: { home?: boolean; children: ComponentChildren }) {
  return (
    <header class="header">
      <span class="logo" title="conductor">
        <Icon name="logo" />
      </span>
      {home && (
        <>
          <a href="#top">Runs</a>
          <Icon name="chevron" />
        </>
      )}
      {children}
      <button class="quiet" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        <Icon name="theme" />
      </button>
    </header>
  );
}

export function applyTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = applyTheme;
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
}

function switchTheme(): void {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

export function Alert({ text }: { text?: string }) {
  return text ? (
    <p class="alert" role="alert">
      {text}
    </p>
  ) : null;
}

/** Keeps the rest of the page alive when a log holds data of a shape that this part cannot show. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary() as [unknown, unknown];
  return error instanceof Error ? <Alert text={`This part cannot be shown: ${error.message}`} /> : <>{children}</>;
}

export function Modal({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div class="bar">
        <h2>{title}</h2>
        <button class="quiet" aria-label="Close" onClick={() => dialog.current?.close()}>
          <Icon name="close" />
        </button>
      </div>
      <div class="dialog-body" tabIndex={0}>
        {children}
      </div>
    </dialog>
  );
}

interface ChoicesProps<T> {
  label: string;
  options: readonly T[];
  chosen: T;
  onChoose: (option: T) => void;
  render: (option: T) => ComponentChildren;
}

/** A row of buttons, of which one is pressed. */
export function Choices<T>({ label, options, chosen, onChoose, render }: ChoicesProps<T>) {
  return (
    <div class="choices" role="group" aria-label={label}>
      {options.map((option) => (
        <button class="quiet" aria-pressed={option === chosen} onClick={() => onChoose(option)}>
          {render(option)}
        </button>
      ))}
    </div>
  );
}

export function Search({ label, text, onInput }: { label: string; text: string; onInput: (text: string) => void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={text}
      onInput={(it) => onInput(it.currentTarget.value)}
    />
  );
}
