//! Writes a turn's answer, with or without a model, and reports the turn's progress to the chat.

use std::time::Duration;

use plaza_commands::CommandError;
use plaza_domain::chat::{Fallback, Progress, Reply, Source, Tokens};
use plaza_domain::{Language, MessageId};
use plaza_eventsourcing::Result;
use uuid::Uuid;

use super::{Abort, Guide, Turn};
use crate::live::Draft;

const WHILE_BUSY: Duration = Duration::from_millis(200);

impl Turn<'_> {
    /// Writes and stores the answer. Returns false if the chat no longer accepts an answer for this turn.
    pub(super) async fn answer(&mut self) -> Result<bool> {
        let Guide { model, budgets, .. } = self.guide;
        self.draft.send_replace(Draft {
            tools: self.calls.iter().map(|(_, call)| call.name.clone()).collect(),
            text: self.said(),
        });
        let written = match model {
            Some(model) => tokio::time::timeout(budgets.turn_time, self.converse(model)).await,
            None => Ok(Err(Abort::Fallback(Fallback::NoModel))),
        };
        let (text, fallback) = match written.unwrap_or(Err(Abort::Fallback(Fallback::TimeLimit))) {
            Ok(text) => (text, None),
            Err(Abort::Overtaken) => return Ok(false),
            Err(Abort::Failed(error)) if error.is_temporary() => return Err(error),
            Err(Abort::Failed(error)) => {
                tracing::error!(%error, "a turn goes on without its model");
                (String::new(), Some(Fallback::ModelFailed))
            }
            Err(Abort::Fallback(reason)) => (String::new(), Some(reason)),
        };
        self.has_model = fallback.is_none();
        let mut text = match fallback {
            Some(reason) => match self.answer_from_retrieval(reason).await? {
                Some(text) => text,
                None => return Ok(false),
            },
            None => text,
        };
        metrics::counter!("plaza_guide_turns_total", "ending" => fallback.map_or("model", <&str>::from)).increment(1);
        let all = self.sources();
        let question = self.view.question.text.to_lowercase();
        let is_about_food = self.exclusions.are_in(&question)
            || ["safe", "安全", "能吃"].iter().any(|word| question.contains(word))
            || all.iter().any(|source| ["place", "voucher", "review"].contains(&&*source.kind));
        if self.exclusions.has_allergy && is_about_food {
            text += match self.view.question.language() {
                Language::Chinese => "\n\n我无法确认任何店家或菜品对过敏者是否安全，点餐前请向店家核实。",
                Language::English => {
                    "\n\nI cannot tell whether any place or dish is safe for an allergy. Ask the place before you order."
                }
            };
            self.draft.send_modify(|draft| draft.text.clone_from(&text));
        }
        let is_cited = |source: &Source| cites(&text, source.number);
        // If the model cites no source, all sources are listed, because the model has seen them all.
        let is_any_cited = fallback.is_some() || all.iter().any(is_cited);
        let sources = all.into_iter().filter(|source| !is_any_cited || is_cited(source)).collect();
        let reply = self.key.encrypt(self.view.row.id, &Reply { text, is_cut_off: self.is_cut_off, sources })?;
        self.report(Some(Progress::Answer { answer_id: MessageId(Uuid::now_v7()), fallback, reply })).await
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        self.calls.iter().flat_map(|(_, call)| call.sources.clone()).collect()
    }

    /// Returns the text that the model wrote between its tool calls. The answer begins with this text.
    pub(super) fn said(&self) -> String {
        self.calls
            .iter()
            .filter(|(_, call)| !call.said.is_empty())
            .map(|(_, call)| format!("{}\n\n", call.said))
            .collect()
    }

    /// Records progress and token use in the chat. Returns whether the chat accepted the progress.
    pub(super) async fn report(&mut self, progress: Option<Progress>) -> Result<bool> {
        let tokens = self.unreported.take();
        let ids = (self.chat, self.view.row.id);
        let reported = loop {
            match self.guide.chats.report(self.context, ids, tokens, progress.clone()).await {
                // The model's output has been paid for, so it is not thrown away because the engine's queue is full.
                Err(CommandError::Busy) => tokio::time::sleep(WHILE_BUSY).await,
                Err(error @ CommandError::Unstorable(_)) => {
                    self.unreported = tokens;
                    return Err(error.into());
                }
                reported => break reported,
            }
        };
        let total = tokens.map_or(0, Tokens::total);
        metrics::counter!("plaza_guide_tokens_total").increment(total);
        self.tokens += total;
        reported.map(|taken| taken.value).map_err(Into::into)
    }
}

/// Tells whether a text cites a source, in the form `[2]`, `[1, 2]` or `【2】`.
fn cites(text: &str, number: u32) -> bool {
    plaza_domain::chat::citations(text).any(|(_, cited)| cited.contains(&number))
}
