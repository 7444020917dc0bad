// Guiding, stopping and resuming a run, and saving its log.

import { useState } from "preact/hooks";
import type { Api, RunState } from "../api";
import { useAction, useDraft } from "../hooks";
import { Alert, Modal } from "../parts/Frame";
import { Icon } from "../parts/Icon";
import { TextForm } from "./TextForm";

export function Controls({ api, state, name }: { api: Api; state: RunState | null; name: string }) {
  const draftKey = `guidance ${state?.run_id ?? ""}`;
  const [dialog, setDialog] = useState<"guide" | "stop" | "error" | undefined>(
    sessionStorage.getItem(draftKey) && state?.can.guide ? "guide" : undefined,
  );
  const action = useAction();
  const close = () => setDialog(undefined);
  const act = (work: () => Promise<void>) => {
    setDialog("error");
    action.run(work);
  };
  return (
    <div class="controls">
      {state?.can.guide && (
        <button onClick={() => setDialog("guide")}>
          <Icon name="questions" /> Guide
        </button>
      )}
      {state?.can.stop && (
        <button disabled={action.busy} onClick={() => setDialog("stop")}>
          <Icon name="stop" /> Stop
        </button>
      )}
      {state?.can.resume && !state.questions.length && (
        <button class="primary" disabled={action.busy} onClick={() => act(() => api.post("resume"))}>
          <Icon name="play" /> Resume
        </button>
      )}
      <button
        class="quiet"
        aria-label="Download the event log"
        title="Download the event log"
        onClick={() => act(() => api.download("logs", `${name}.events.json`))}
      >
        <Icon name="download" />
      </button>
      {dialog === "guide" && <Guide api={api} draftKey={draftKey} onClose={close} />}
      {dialog === "stop" && (
        <Modal title="Stop this run?" onClose={close}>
          <p>Work in progress is cancelled. Finished steps are kept, and the run can be resumed.</p>
          <div class="buttons">
            <button class="danger" onClick={() => act(() => api.post("stop"))}>
              Stop the run
            </button>
            <button onClick={close}>Cancel</button>
          </div>
        </Modal>
      )}
      {dialog === "error" && action.error && (
        <Modal title="That did not work" onClose={close}>
          <Alert text={action.error} />
        </Modal>
      )}
    </div>
  );
}

function Guide({ api, draftKey, onClose }: { api: Api; draftKey: string; onClose: () => void }) {
  const [text, setText] = useDraft(draftKey);
  const action = useAction();
  const send = async () => {
    await api.post("guidance", { text });
    setText("");
    onClose();
  };
  return (
    <Modal title="Guide this run" onClose={onClose}>
      <TextForm
        label="Text to add to every later prompt"
        text={text}
        onInput={setText}
        busy={action.busy}
        onSend={() => action.run(send)}
        multiline
        required
        focused
      />
      <Alert text={action.error} />
    </Modal>
  );
}
