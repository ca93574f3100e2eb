//! Screens what people publish, by the site's word list and by the operator's screening service.

pub mod holds;
mod reserved;
mod words;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use plaza_domain::hold::Cause;
use plaza_domain::image::Size;
use plaza_domain::word_list::{Action, SetWords, WordList};
use plaza_domain::{Actor, ImageId, Invalid, Refusal, UserId};
use plaza_media::Files;
use plaza_media::picture::media_type;
use plaza_messaging::screening::{Content, Hook, Verdict};
use tokio::sync::Mutex;

pub use words::Matcher;

use crate::{CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, started_by};

const PICTURES_AT_ONCE: usize = 5;

#[derive(Clone)]
pub struct Screening {
    engine: Engine,
    files: Files,
    hook: Option<Arc<Hook>>,
    site_name: String,
    /// Building a matcher takes a moment, so the last one is kept until the list changes.
    matcher: Arc<Mutex<Option<Arc<Matcher>>>>,
}

/// Why something must wait for a moderator, if it must. A refusal is an error.
pub type Screened = Result<Option<Cause>, CommandError>;

impl UseCases {
    pub fn screening(&self) -> &Screening {
        self.shared(|with| Screening {
            engine: with.engine.clone(),
            files: with.files.clone(),
            hook: with.screening_hook.clone(),
            site_name: with.site_name.clone(),
            matcher: Arc::default(),
        })
    }
}

pub(crate) fn not_allowed(field: &str) -> CommandError {
    Refusal::from(Invalid::new(field, "has something that this site does not allow")).into()
}

/// Refuses what would be held, where nothing can wait for a moderator.
pub(crate) fn refuse_if_held(field: &str, held: Option<Cause>) -> Result<(), CommandError> {
    match held {
        None => Ok(()),
        Some(Cause::NoAnswer) => {
            Err(Refusal::from(Invalid::new(field, "cannot be checked just now; try again later")).into())
        }
        Some(Cause::WordList | Cause::Service) => Err(not_allowed(field)),
    }
}

impl Screening {
    pub async fn set_words(&self, context: Context, set: SetWords) -> CommandResult<bool> {
        self.engine.run(context, move |work| work.execute::<WordList>(WordList::ID, set.clone())).await
    }

    pub fn has_service(&self) -> bool {
        self.hook.is_some()
    }

    pub fn refuse_reserved(&self, field: &str, name: &str) -> Result<(), Invalid> {
        match reserved::is_reserved(name, &self.site_name) {
            true => Err(Invalid::new(field, "is reserved for the site's own staff")),
            false => Ok(()),
        }
    }

    /// Returns a matcher for the word list as it is now.
    pub async fn matcher(&self) -> Result<Arc<Matcher>, CommandError> {
        let read = |work: &mut UnitOfWork<'_>| Ok(work.read::<WordList>(WordList::ID)?.clone());
        let list = self.engine.run(started_by(Actor::Operator), read).await?.value;
        let mut kept = self.matcher.lock().await;
        if let Some(matcher) = kept.as_ref().filter(|matcher| matcher.fingerprint == list.fingerprint()) {
            return Ok(matcher.clone());
        }
        let built = tokio::task::spawn_blocking(move || Matcher::new(&list)).await;
        let matcher = built.map_err(|error| CommandError::Fault(error.to_string()))??;
        Ok(kept.insert(matcher.into()).clone())
    }

    /// Screens the texts of one thing, each given with its field. `kind` tells the service where they would appear.
    pub async fn texts(&self, kind: &str, author: UserId, texts: &[(&str, Option<&str>)]) -> Screened {
        let given =
            Vec::from_iter(texts.iter().filter_map(|(field, text)| Some((*field, text.filter(|it| !it.is_empty())?))));
        let Some((last_field, _)) = given.last() else { return Ok(None) };
        let matcher = self.matcher().await?;
        let mut held = None;
        for (field, text) in &given {
            match matcher.action_for(text) {
                Some(Action::Refuse) => return Err(not_allowed(field)),
                Some(Action::Hold) => held = Some(Cause::WordList),
                None => {}
            }
        }
        let whole = Vec::from_iter(given.iter().map(|(_, text)| *text)).join("\n");
        Ok(held.or(self.ask(kind, author, last_field, Content::Text(&whole)).await?))
    }

    /// Screens the texts of a place or a voucher. They cannot wait for a moderator, so what would be held is refused.
    pub(crate) async fn listing_texts(
        &self,
        kind: &str,
        author: UserId,
        texts: &[(&str, Option<&str>)],
    ) -> Result<(), CommandError> {
        for text @ (field, _) in texts {
            refuse_if_held(field, self.texts(kind, author, &[*text]).await?)?;
        }
        Ok(())
    }

    /// Screens pictures that the author has uploaded. A picture that does not exist is left for the command to refuse.
    pub async fn pictures(&self, kind: &str, author: UserId, field: &str, ids: &[ImageId]) -> Screened {
        if !self.has_service() {
            return Ok(None);
        }
        let one = |id: ImageId| async move {
            let Some(file) = self.files.get(&Size::Full.path(author, id)).await? else { return Ok(None) };
            self.ask(kind, author, field, Content::Picture { media_type: media_type(&file), file: &file }).await
        };
        let mut screened = stream::iter(ids.to_vec()).map(one).buffer_unordered(PICTURES_AT_ONCE);
        let mut held = None;
        while let Some(cause) = screened.next().await {
            held = held.or(cause?);
            // Waiting for each further picture would only add up the timeouts.
            if held == Some(Cause::NoAnswer) {
                break;
            }
        }
        Ok(held)
    }

    async fn ask(&self, kind: &str, author: UserId, field: &str, content: Content<'_>) -> Screened {
        let Some(hook) = &self.hook else { return Ok(None) };
        match hook.judge(kind, author.0, content).await {
            Some(Verdict::Pass) => Ok(None),
            Some(Verdict::Hold) => Ok(Some(Cause::Service)),
            Some(Verdict::Refuse) => Err(not_allowed(field)),
            None => Ok(Some(Cause::NoAnswer)),
        }
    }
}
