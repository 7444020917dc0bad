// The questions that wait for an answer, one at a time.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { stepOf, type Api, type Question, type View } from "../api";
import { classes } from "../format";
import { useAction, useDraft } from "../hooks";
import type { OptionInfo } from "../model/events";
import type { Moment } from "../model/moment";
import { addressOf } from "../model/run";
import { Code } from "../parts/Code";
import { Message } from "../parts/Diagnostic";
import { Alert, Modal } from "../parts/Frame";
import { Icon, StatusIcon } from "../parts/Icon";
import { Markdown } from "../parts/Markdown";
import { Conversation, ORIGINS } from "./Exchanges";
import { TextForm } from "./TextForm";
import type { Followed } from "./useRun";

const FREE_TEXT = "__free_text__";
const SUGGESTED_ITERATIONS = "10";
const UNREAD_MS = 500;
const LONG_PROMPT = 500;
const CONTROLS = ["__back__", "__skip__", "__skip_all__", "__abort__"];

interface Props {
  api: Api;
  view: View;
  followed: Followed;
  moment: Moment;
  /** The selected step, whose question comes to the front. */
  step?: string;
}

export function Questions({ api, view, followed: { state, backlog = Infinity }, moment, step }: Props) {
  const questions = state?.questions ?? [];
  const draftKey = ({ prompt_id }: Question) => `answer ${state?.run_id ?? ""} ${prompt_id}`;
  const [chosen, setChosen] = useState(() => sessionStorage.getItem("question"));
  const choose = (question?: Question) => {
    if (!question) return;
    sessionStorage.setItem("question", question.prompt_id);
    setChosen(question.prompt_id);
  };
  useEffect(() => choose(questions.find((it) => stepOf(it) === step)), [step]);
  const index = Math.max(
    0,
    questions.findIndex((it) => it.prompt_id === chosen),
  );
  const question = questions[index];

  const [dismissed, setDismissed] = useState(-1);
  const { lastAnswer = -1 } = moment.run;
  // Text that was being typed when another answer won stays on show.
  const [unsent, setUnsent] = useState("");
  // An answer from this tab needs no announcement.
  const [isOwn, setIsOwn] = useState(false);
  const shown = useRef<Question | undefined>(undefined);
  const sending = useRef<string | undefined>(undefined);
  useEffect(() => {
    const last = shown.current;
    shown.current = question;
    if (last && last.prompt_id === sending.current) setDismissed(lastAnswer);
    else if (last && !questions.some((it) => it.prompt_id === last.prompt_id)) {
      setUnsent(sessionStorage.getItem(draftKey(last)) ?? "");
      setIsOwn(false);
    }
  }, [question?.prompt_id]);

  const answer = !isOwn && lastAnswer >= backlog && lastAnswer > dismissed ? answerAt(moment, lastAnswer) : undefined;
  const [enlarged, setEnlarged] = useState<string>();
  const section = useRef<HTMLElement>(null);
  const send = async (body: object) => {
    if (!question) return;
    // The form goes with its question, and the keyboard would lose its place.
    section.current?.focus({ preventScroll: true });
    sending.current = question.prompt_id;
    setIsOwn(true);
    setDismissed(lastAnswer);
    try {
      await api.post("gate-respond", { agent_name: question.step, prompt_id: question.prompt_id, ...body });
      sessionStorage.removeItem(draftKey(question));
    } catch (error) {
      sending.current = undefined;
      setIsOwn(false);
      if (shown.current?.prompt_id !== question.prompt_id) setUnsent(sessionStorage.getItem(draftKey(question)) ?? "");
      throw error;
    }
  };

  return (
    <section class="questions" aria-label="Questions" ref={section} tabIndex={-1}>
      {(answer ?? unsent) && (
        <div class="answered" role="status">
          <div>
            {answer && <Message text={answer} />}
            {unsent && (
              <>
                <p>What you had typed was not sent:</p>
                <Code text={unsent} />
              </>
            )}
          </div>
          <button
            class="quiet"
            aria-label="Dismiss"
            onClick={() => {
              setDismissed(lastAnswer);
              setUnsent("");
            }}
          >
            <Icon name="close" />
          </button>
        </div>
      )}
      {question && (
        <div class="question">
          <div class="bar">
            <StatusIcon status="waiting" />
            <h2>
              {stepOf(question)} <small>needs an answer</small>
            </h2>
            {question.prompt.length > LONG_PROMPT && (
              <button class="quiet" onClick={() => setEnlarged(question.prompt_id)}>
                <Icon name="fit" /> Enlarge
              </button>
            )}
            {questions.length > 1 && (
              <>
                <small>
                  {index + 1} of {questions.length}
                </small>
                <button class="quiet" aria-label="Previous question" onClick={() => choose(questions.at(index - 1))}>
                  <Icon name="up" />
                </button>
                <button
                  class="quiet"
                  aria-label="Next question"
                  onClick={() => choose(questions[index + 1] ?? questions[0])}
                >
                  <Icon name="down" />
                </button>
              </>
            )}
          </div>
          <Prompt key={`prompt ${question.prompt_id}`} question={question} moment={moment} />
          {enlarged === question.prompt_id && (
            <Modal title={stepOf(question)} onClose={() => setEnlarged(undefined)}>
              <Markdown text={question.prompt} />
            </Modal>
          )}
          {state?.can.answer ? (
            <AnswerForm key={question.prompt_id} question={question} draftKey={draftKey(question)} send={send} />
          ) : (
            <small class="answer">
              {view === "replay"
                ? "A replay takes no answers."
                : "This run was started without --web, so only its terminal can answer."}
            </small>
          )}
        </div>
      )}
    </section>
  );
}

function answerAt({ run }: Moment, at: number): string | undefined {
  const event = run.events[at];
  if (event?.type !== "gate_resolved" && event?.type !== "iteration_limit_resolved") return undefined;
  const value =
    event.type === "gate_resolved"
      ? event.data.selected_option.replace(/^__(.*)__$/, "$1").replaceAll("_", " ")
      : `${event.data.additional_iterations} more iterations`;
  return `\`${addressOf(event)}\` was answered ${ORIGINS[event.data.answered_from ?? "terminal"]}: ${value}`;
}

function Prompt({ question, moment }: { question: Question; moment: Moment }) {
  const round = moment.rounds(stepOf(question)).at(-1);
  const isTalk = question.kind === "dialog" && !question.options.length;
  const view = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const newest = view.current?.querySelector<HTMLElement>(".bubble:last-child");
    if (newest) view.current?.scrollTo(0, newest.offsetTop - 12);
  }, []);
  return (
    <div class="prompt" tabIndex={0} ref={view}>
      {round && isTalk ? <Conversation events={moment.events(round)} /> : <Markdown text={question.prompt} />}
    </div>
  );
}

interface FormProps {
  question: Question;
  draftKey: string;
  send: (body: object) => Promise<void>;
}

function AnswerForm({ question: { kind, option_details: options }, draftKey, send }: FormProps) {
  const [text, setText] = useDraft(draftKey, kind === "iteration_limit" ? SUGGESTED_ITERATIONS : "");
  const [picked, setPicked] = useDraft(`${draftKey} option`);
  const { busy: isSending, error, run } = useAction();
  // A click that was meant for the question before must not answer this one unread.
  const [isNew, setIsNew] = useState(true);
  useEffect(() => void setTimeout(() => setIsNew(false), UNREAD_MS), []);
  const busy = isSending || isNew;
  const answer = (body: object) => run(() => send(body));
  const writing = options.find((it) => it.prompt_for && it.value === (picked || FREE_TEXT));
  const pick = (option: OptionInfo) => {
    if (option.prompt_for) setPicked(option === writing ? "" : option.value);
    else answer({ selected_value: option.value });
  };
  const buttons = (shown: OptionInfo[]) =>
    shown.map((option) => (
      <button
        type="button"
        class={classes(CONTROLS.includes(option.value) && "quiet")}
        disabled={busy}
        aria-expanded={option.prompt_for ? option === writing : undefined}
        onClick={() => pick(option)}
      >
        {option.label}
        {option.prompt_for && "…"}
      </button>
    ));
  // A dialog's next turn keeps the keyboard, which `send` has parked on the section.
  const hasFocus = document.activeElement?.matches(".questions");
  const form = { text, onInput: setText, busy };

  return (
    <div class="answer">
      <div class="buttons">
        {buttons(options.filter(({ value }) => value !== FREE_TEXT && !CONTROLS.includes(value)))}
      </div>
      {writing && (
        <TextForm
          {...form}
          key={writing.value}
          label={writing.value === FREE_TEXT ? "Your own answer" : (writing.prompt_for ?? "")}
          multiline={writing.multiline}
          focused={writing.value !== FREE_TEXT}
          onSend={() => answer({ selected_value: writing.value, additional_input: text })}
        />
      )}
      {kind === "iteration_limit" && (
        <form
          class="buttons"
          onSubmit={(event) => {
            event.preventDefault();
            answer({ additional_input: text });
          }}
        >
          <input
            type="number"
            aria-label="More iterations"
            min={1}
            required
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          <button class="primary" disabled={busy}>
            Allow more
          </button>
          <button type="button" disabled={busy} onClick={() => answer({ additional_input: "0" })}>
            End the run
          </button>
        </form>
      )}
      {kind !== "iteration_limit" && !options.length && (
        <TextForm
          {...form}
          label="Your reply"
          focused={hasFocus}
          required={kind === "dialog"}
          onSend={() => answer({ additional_input: text })}
        >
          {kind === "dialog" && (
            <button type="button" disabled={busy} onClick={() => answer({ additional_input: "done" })}>
              End the dialog
            </button>
          )}
        </TextForm>
      )}
      <div class="buttons">{buttons(options.filter(({ value }) => CONTROLS.includes(value)))}</div>
      <Alert text={error} />
    </div>
  );
}
