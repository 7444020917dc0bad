//! A call that waits for a run.

use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolResponse, CallToolResult, ClientResult, ElicitRequest, ElicitResult, InputRequest,
    InputRequiredResult, InputResponses, ProgressNotificationParam, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::sleep;

use super::elicit::{self, Asked};
use super::report::Report;
use crate::host::record::{Record, Status};
use crate::host::run_folder::RunFolder;
use crate::ir::Type;

const POLL: Duration = Duration::from_millis(25);

/// Clients start their timeout again at each sign of progress.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// The key of the one input that a call asks for.
const QUESTION: &str = "question";

pub struct Wait<'a> {
    pub folder: RunFolder,
    /// The time that a person takes to answer does not count.
    pub time: Duration,
    /// How long a person gets.
    pub answer_time: Duration,
    /// What the tool's schema says of the output.
    pub result: &'a Type,
    pub context: &'a RequestContext<RoleServer>,
}

/// From protocol 2026-07-28 on, a call that has a question ends, and the client repeats it with this.
#[derive(Serialize, Deserialize)]
pub struct Paused {
    pub run_id: String,
    pub time: Duration,
    asked: Asked,
}

#[derive(Default)]
struct Progress {
    count: u32,
    last: Option<(String, Instant)>,
}

impl Wait<'_> {
    /// Until the run ends, the time is up, or a question waits that the person does not answer now.
    pub async fn run(mut self) -> Result<CallToolResponse, String> {
        let mut progress = Progress::default();
        while !self.time.is_zero() {
            let since = Instant::now();
            let record =
                self.watch(self.time, &mut progress, |it| it.status == Status::Running).await;
            self.time = self.time.saturating_sub(since.elapsed());
            let request = record.filter(|_| elicit::is_offered(self.context));
            let Some((asked, request)) = request.as_ref().and_then(elicit::request) else { break };
            if !self.context.protocol_version().is_none_or(|version| version.has_initialize()) {
                return Ok(self.pause(asked, request));
            }
            let result = self.ask(&asked, request, &mut progress).await;
            match asked.deliver(&self.folder, result).await {
                Ok(true) => {}
                unanswered => return self.report(unanswered.err().map(|it| it.message)).await,
            }
        }
        self.report(None).await
    }

    pub async fn resume(
        self,
        paused: Paused,
        responses: InputResponses,
    ) -> Result<CallToolResponse, String> {
        let result = responses.get(QUESTION).and_then(|it| ElicitResult::deserialize(it).ok());
        match paused.asked.deliver(&self.folder, result).await {
            Ok(true) => self.run().await,
            unanswered => self.report(unanswered.err().map(|it| it.message)).await,
        }
    }

    fn pause(&self, asked: Asked, request: ElicitRequest) -> CallToolResponse {
        let paused = Paused { run_id: self.folder.id.clone(), time: self.time, asked };
        let requests = [(QUESTION.to_owned(), InputRequest::Elicitation(request))].into();
        InputRequiredResult::new(Some(requests), Some(json!(paused).to_string())).into()
    }

    /// The form is withdrawn if the question is answered elsewhere.
    async fn ask(
        &self,
        asked: &Asked,
        request: ElicitRequest,
        progress: &mut Progress,
    ) -> Option<ElicitResult> {
        let (request, options) =
            (ServerRequest::ElicitRequest(request), PeerRequestOptions::no_options());
        let mut sent = self.context.peer.send_cancellable_request(request, options).await.ok()?;
        let response = tokio::select! {
            response = &mut sent.rx => Some(response),
            _ = self.watch(self.answer_time, progress, |it| asked.question(it).is_some()) => None,
        };
        match response {
            Some(Ok(Ok(ClientResult::ElicitResult(result)))) => Some(result),
            Some(_) => None,
            None => sent.cancel(None).await.ok().and(None),
        }
    }

    /// The first record for which `goes_on` is false, unless the time is up or the call is cancelled before.
    async fn watch(
        &self,
        time: Duration,
        progress: &mut Progress,
        goes_on: impl Fn(&Record) -> bool,
    ) -> Option<Record> {
        let since = Instant::now();
        loop {
            let record = Record::read(&self.folder)?;
            if !goes_on(&record) {
                return Some(record);
            }
            if since.elapsed() >= time || self.context.ct.is_cancelled() {
                return None;
            }
            progress.tell(&record, self.context).await;
            sleep(POLL).await;
        }
    }

    async fn report(&self, refused_answer: Option<String>) -> Result<CallToolResponse, String> {
        let mut report = Report::read(&self.folder).await?.typed(self.result);
        let refusal =
            refused_answer.map(|reason| format!("the user's answer was not taken: {reason}"));
        report.error = report.error.or(refusal);
        Ok(CallToolResult::from(report).into())
    }
}

impl Progress {
    async fn tell(&mut self, record: &Record, context: &RequestContext<RoleServer>) {
        let Some(token) = context.meta.get_progress_token() else { return };
        let step = record.step.as_ref().map(|step| format!(" at `{step}`")).unwrap_or_default();
        let message = format!("run {} is {}{step}", record.run_id, record.status.name());
        if self.last.as_ref().is_some_and(|(last, at)| *last == message && at.elapsed() < HEARTBEAT)
        {
            return;
        }
        *self = Self { count: self.count + 1, last: Some((message.clone(), Instant::now())) };
        let progress =
            ProgressNotificationParam::new(token, self.count.into()).with_message(message);
        let _ = context.peer.notify_progress(progress).await;
    }
}
