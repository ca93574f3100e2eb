//! The agent loop. The model picks tools, and the code checks, runs and records the calls. The loop ends with an answer
//! or at a limit.

use futures_util::future::join_all;
use plaza_domain::chat::{Call, Fallback, Progress, Tokens, ToolUse};
use plaza_eventsourcing::Result;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Abort, Turn, prompt};
use crate::model::{Completion, MAX_TEXT_BYTES, Reader, Request};
use crate::tools::{Failure, Outcome, Tools};
use crate::{Model, clipped};

/// Used to estimate tokens when an endpoint reports no counts. The estimate is about right for Chinese, and a little
/// high for English.
const BYTES_PER_TOKEN: usize = 3;
/// OpenAI refuses a request with more tools.
const MAX_TOOLS: usize = 128;

impl Turn<'_> {
    pub(super) async fn converse(&mut self, model: &Model) -> Result<String, Abort> {
        let opening = self.opening().await?;
        let budgets = self.guide.budgets;
        let screening = &self.guide.chats.screening;
        let matcher = screening.matcher().await.map_err(plaza_eventsourcing::Error::from)?;
        let listings = Tools::listings().cloned().chain(self.guide.servers.listings()).take(MAX_TOOLS);
        let tools = Vec::from_iter(listings.map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": *tool.schema}})
        }));
        loop {
            if self.next_step() >= budgets.steps {
                return Err(Abort::Fallback(Fallback::StepLimit));
            } else if self.tokens >= budgets.turn_tokens {
                return Err(Abort::Fallback(Fallback::TokenBudget));
            }
            let messages = [opening.clone(), prompt::steps(&self.calls)].concat();
            let said = self.said();
            let draft = self.draft;
            let answer = |text: &str| clipped(&format!("{said}{text}"), MAX_TEXT_BYTES).to_owned();
            // Text stops flowing at a listed word. A screening service judges a whole answer, so none is shown before.
            let may_show = |text: &str| !screening.has_service() && matcher.action_for(text).is_none();
            let show = |text: &str| {
                if let Some(text) = Some(answer(text)).filter(|text| may_show(text)) {
                    draft.send_modify(|draft| draft.text = text);
                }
            };
            let completion = self.ask(model, &messages, &tools, &show).await?;
            let is_stopped = completion.was_stopped || completion.is_full();
            let Completion { text, reasoning, calls, .. } = completion;
            if !text.is_empty() && !may_show(&answer(&text)) {
                match screening.texts("guide_answer", self.key.id, &[("text", Some(&answer(&text)))]).await {
                    Ok(None) => draft.send_modify(|draft| draft.text = answer(&text)),
                    _ => return Err(Abort::Fallback(Fallback::ModelFailed)),
                }
            }
            if calls.is_empty() {
                self.is_cut_off = !text.is_empty() && (is_stopped || said.len() + text.len() > MAX_TEXT_BYTES);
                return if text.is_empty() { Err(Abort::Fallback(Fallback::ModelFailed)) } else { Ok(answer(&text)) };
            }
            let is_repeat = |new: &Request| {
                self.calls.iter().any(|(_, old)| old.name == new.name && is_same(&old.arguments, &new.arguments))
            };
            if calls.iter().any(is_repeat) {
                return Err(Abort::Fallback(Fallback::RepeatedCall));
            }
            let mut calls = Vec::from_iter(calls.into_iter().map(Request::into_call));
            calls[0].said = text;
            calls[0].reasoning = reasoning;
            if !self.step(calls).await? {
                return Err(Abort::Overtaken);
            }
        }
    }

    /// One call of the model, within the user's budget for the day.
    pub(super) async fn ask(
        &mut self,
        model: &Model,
        messages: &[Value],
        tools: &[Value],
        reader: Reader<'_>,
    ) -> Result<Completion, Abort> {
        let Tools { read_models, clock, .. } = &*self.guide.tools;
        let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u32;
        let head = if self.tokens == 0 { self.asker.seen } else { Some(self.guide.log.head().await?.position) };
        if read_models.chats().tokens_used(head, self.key.id, clock.day(clock.now())).await?
            >= self.guide.budgets.daily_tokens
        {
            return Err(Abort::Fallback(Fallback::DailyBudget));
        }
        // The estimate is noted before the call, so that a turn that is stopped during the call still counts against
        // the budget.
        let input = estimate(messages.iter().chain(tools).map(|part| part.to_string().len()).sum());
        self.unreported = Some(Tokens { input, output: 0 });
        let completed = model.complete(messages, tools, reader).await;
        self.unreported =
            completed.as_ref().ok().map(|Completion { text, reasoning, calls, tokens, thought_bytes, .. }| {
                let written = [text].into_iter().chain(reasoning).chain(calls.iter().map(|call| &call.arguments));
                tokens.unwrap_or(Tokens {
                    input,
                    output: estimate(written.map(String::len).sum::<usize>() + thought_bytes),
                })
            });
        completed.map_err(|error| {
            tracing::warn!(%error, "the model failed");
            Abort::Fallback(Fallback::ModelFailed)
        })
    }

    fn next_step(&self) -> u32 {
        self.calls.last().map_or(0, |(step, _)| step + 1)
    }

    /// Runs tool calls concurrently and records them. Returns whether the chat accepted the step.
    pub(super) async fn step(&mut self, calls: Vec<Call>) -> Result<bool> {
        let step = self.next_step();
        let mut uses = Vec::new();
        let shown = self.calls.iter().map(|(_, call)| call).chain(&calls).map(|call| call.name.clone()).collect();
        self.draft.send_modify(|draft| draft.tools = shown);
        let outcomes = join_all(calls.iter().map(async |call| {
            let started = Instant::now();
            (self.run(call).await, started.elapsed().as_millis() as u32)
        }));
        let outcomes = outcomes.await;
        let mut sources = self.sources();
        let mut done = Vec::new();
        for (index, (mut call, (outcome, duration_ms))) in calls.into_iter().zip(outcomes).enumerate() {
            let failed = outcome.is_err();
            (call.result, call.sources) =
                outcome.map_or_else(|failure| (failure.render(), Vec::new()), |output| output.render(&sources));
            if call.id.is_empty() {
                call.id = format!("call{step:03}{index:02}");
            }
            sources.extend(call.sources.clone());
            uses.push(ToolUse { step, duration_ms, failed, call: self.key.encrypt(self.view.row.id, &call)? });
            done.push((step, call));
        }
        let is_taken = self.report(Some(Progress::Step(uses))).await?;
        self.calls.extend(done);
        Ok(is_taken)
    }

    async fn run(&self, call: &Call) -> Outcome {
        let mut arguments = prompt::arguments(&call.arguments)
            .ok_or_else(|| Failure::Refused("the arguments must be one JSON object".into()))?;
        if ["search_places", "search_reviews"].contains(&call.name.as_str())
            && let Some(Value::String(query)) = arguments.get_mut("query")
        {
            *query = self.exclusions.removed_from(query);
        }
        let mut output = match self.guide.tools.call(self.asker, &call.name, arguments.clone()).await {
            Some(outcome) => outcome?,
            None => self.guide.tools.in_time(self.guide.servers.call(&call.name, arguments)).await?,
        };
        self.exclusions.apply(&mut output, call.name == "place_details");
        Ok(output)
    }
}

fn is_same(left: &str, right: &str) -> bool {
    left == right || prompt::arguments(left).is_some_and(|left| Some(left) == prompt::arguments(right))
}
