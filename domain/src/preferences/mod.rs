//! What a user has told the guide of their tastes and needs, in any chat.

mod stated;

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use stated::stated_in;

use crate::{Encrypted, PreferenceId, Refusal, UserId};

/// When a user has this many preferences, a new preference replaces the oldest.
pub const MAX_PREFERENCES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preferences {
    /// Oldest first, each with its digest.
    kept: Vec<(PreferenceId, Uuid)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preference {
    pub id: PreferenceId,
    /// Of its words under the user's key, which tells when they are said again.
    pub digest: Uuid,
    pub text: Encrypted,
}

#[derive(Clone, Debug)]
pub enum PreferencesCommand {
    Note(Vec<Preference>),
    Forget(PreferenceId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum PreferencesEvent {
    /// The user stated one.
    PreferenceNoted(Preference),
    /// The user deleted the preference, stated it again or left, or it was the oldest of too many.
    PreferenceForgotten { id: PreferenceId },
}

domain_event!(PreferencesEvent);

impl Decide for Preferences {
    type Id = UserId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: PreferencesCommand) -> Result<Vec<PreferencesEvent>, Refusal> {
        let forgotten = |&(id, _): &(PreferenceId, Uuid)| PreferencesEvent::PreferenceForgotten { id };
        Ok(match command {
            PreferencesCommand::Forget(id) => self.kept.iter().filter(|(kept, _)| *kept == id).map(forgotten).collect(),
            PreferencesCommand::Note(new) => {
                // A preference that is stated again becomes the newest, because the newer of two conflicting ones wins.
                let (again, others): (Vec<_>, Vec<_>) =
                    self.kept.iter().partition(|(_, digest)| new.iter().any(|it| it.digest == *digest));
                let oldest = others.iter().take((others.len() + new.len()).saturating_sub(MAX_PREFERENCES));
                let gone = again.iter().chain(oldest).map(forgotten);
                gone.chain(new.into_iter().map(PreferencesEvent::PreferenceNoted)).collect()
            }
        })
    }
}

impl Aggregate for Preferences {
    const TYPE: &'static str = "preferences";
    type Command = PreferencesCommand;
    type Event = PreferencesEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: PreferencesEvent) {
        match event {
            PreferencesEvent::PreferenceNoted(Preference { id, digest, .. }) => self.kept.push((id, digest)),
            PreferencesEvent::PreferenceForgotten { id } => self.kept.retain(|(kept, _)| *kept != id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{execute, id};

    #[test]
    fn one_that_is_said_again_is_the_newest_and_the_oldest_of_too_many_goes() {
        let mut preferences = Preferences::default();
        let text = Encrypted { key_id: id(1), alg: String::new(), nonce: String::new(), ciphertext: String::new() };

        for (number, digest) in (0..).zip((0..100).chain([0, 100])) {
            let new = Preference { id: id(number), digest: Uuid::from_u128(digest), text: text.clone() };
            execute(&mut preferences, PreferencesCommand::Note(vec![new])).unwrap();
        }

        assert!(preferences.kept.iter().map(|(_, digest)| digest.as_u128()).eq((2..100).chain([0, 100])));
    }
}
