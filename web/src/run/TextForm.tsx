import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  text: string;
  onInput: (text: string) => void;
  onSend: () => void;
  busy: boolean;
  /** Enter starts a new line, and Ctrl+Enter sends. */
  multiline?: boolean;
  required?: boolean;
  focused?: boolean;
  /** Further buttons. */
  children?: ComponentChildren;
}

export function TextForm({ label, text, onInput, onSend, busy, multiline, required, focused, children }: Props) {
  const id = useId();
  const field = useRef<HTMLTextAreaElement>(null);
  // A later effect would leave the first keys to the button that opened this, and a space would close it.
  useLayoutEffect(() => {
    if (focused) field.current?.focus();
  }, []);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSend();
      }}
    >
      <label for={id}>{label}</label>
      <textarea
        id={id}
        ref={field}
        rows={multiline ? 3 : 2}
        required={required}
        value={text}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={(event) => {
          const sends = multiline ? event.ctrlKey || event.metaKey : !event.shiftKey;
          if (event.key !== "Enter" || event.isComposing || !sends) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <div class="buttons">
        <button class="primary" disabled={busy}>
          Send
        </button>
        {children}
        <small>{multiline ? "Ctrl+Enter" : "Enter"} sends</small>
      </div>
    </form>
  );
}
