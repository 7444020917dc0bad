//! The routes under `/api`.

use std::sync::Arc;

use axum::body::Bytes;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Action, Answer, Refusal, ServedRun, Site, events, files};

type Reply = Result<Json<Value>, Refusal>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/api/run", get(async |run: ServedRun| Json(run.view())))
        .route("/api/info", get(info))
        .route("/api/gate-status", get(gate_status))
        .route("/api/events", get(events::follow))
        .route("/api/state", get(events::all))
        .route("/api/logs", get(events::download))
        .route("/api/files/{*path}", get(files::read))
        .route("/api/gate-respond", post(gate_respond))
        .route("/api/guidance", post(guidance))
        .route(
            "/api/stop",
            post(async |run: ServedRun, body: Bytes| stop(run, body, "stopping").await),
        )
        .route(
            "/api/kill",
            post(async |run: ServedRun, body: Bytes| stop(run, body, "killing").await),
        )
        .route("/api/resume", post(resume))
}

async fn info(run: ServedRun) -> Json<Value> {
    let (started, record) = (events::first(&run.events), run.record());
    let (started, record) = (&started["data"], record.as_ref());
    Json(json!({
        "pid": std::process::id(),
        "run_id": record.map_or(started["run_id"].as_str(), |it| Some(&it.run_id)),
        "workflow_name": record.map_or(started["name"].as_str(), |it| Some(&it.name)),
        "workflow_file": record.and_then(|it| it.workflow_path.file_name()?.to_str()),
        "started_at": record.map(|it| &it.started_at),
        "metadata": started["metadata"].as_object().cloned().unwrap_or_default(),
        "conductor_version": env!("CARGO_PKG_VERSION"),
    }))
}

async fn gate_status(run: ServedRun) -> Json<Value> {
    let questions = run.view().map(|view| view.questions).unwrap_or_default();
    let first = questions.first();
    Json(json!({
        "waiting": first.is_some(),
        "agent_name": first.map(|it| &it.shown.step),
        "prompt_id": first.map(|it| &it.prompt_id),
        "questions": questions,
    }))
}

async fn gate_respond(run: ServedRun, body: Bytes) -> Reply {
    let answer: Answer = parse(&body)?;
    if answer.selected_value.is_none() && answer.additional_input.is_none() {
        return Err(Refusal::invalid("give a `selected_value`"));
    }
    run.act(Action::Answer(answer)).await?;
    Ok(Json(json!({"status": "accepted"})))
}

async fn guidance(run: ServedRun, body: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Guidance {
        text: String,
    }
    let Guidance { text } = parse(&body)?;
    if text.trim().is_empty() {
        return Err(Refusal::invalid("the guidance is empty"));
    }
    run.act(Action::Guide(text.trim().to_owned())).await?;
    // It has been applied by now, and nothing ever pauses.
    Ok(Json(json!({"status": "accepted", "pending": 0, "paused": false})))
}

async fn stop(run: ServedRun, body: Bytes, status: &str) -> Reply {
    #[derive(Deserialize)]
    struct Stop {
        #[serde(default)]
        close: bool,
    }
    let Stop { close } = parse(if body.is_empty() { b"{}" } else { &body })?;
    // The caller may want to resume it.
    let _visit = run.site.visit();
    run.act(Action::Stop { close }).await?;
    Ok(Json(json!({"status": status})))
}

async fn resume(run: ServedRun) -> Reply {
    run.act(Action::Resume).await?;
    Ok(Json(json!({"status": "resuming"})))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::invalid(format!("bad body: {error}")))
}
