//! Someone who joins, waits and leaves, and the staff who add slots, record results and cancel.

use rand::RngExt;
use serde_json::json;

use super::Client;
use crate::faults::history::{Act, Asked};

/// Few, with few who want them, so that one user's commands race each other.
pub(super) const CHALLENGES: usize = 2;
const ATHLETES: usize = 30;

impl Client {
    pub(super) async fn open_challenge(&mut self, slot: usize) -> Option<()> {
        let terms = json!({
            "place_id": *self.shared.place.borrow(), "title": "Faults", "slots": self.random.random_range(1..10),
            "points": self.random.random_range(1..5), "starts_at": "2020-01-01T00:00:00Z", "ends_at": "9999-01-01T00:00:00Z",
        });
        let admin = self.shared.crowd.admin_token.clone();
        let id = self.command(Asked::OpenChallenge, &admin, "/v1/challenges", terms).await?.id?;
        self.shared.challenges.send_modify(|challenges| challenges[slot] = id);
        Some(())
    }

    pub(super) async fn compete(&mut self) -> Option<()> {
        let shared = self.shared.clone();
        let slot = self.random.random_range(0..CHALLENGES);
        let number = self.random.random_range(0..ATHLETES);
        let challenge = shared.challenges.borrow()[slot];
        let user = shared.crowd.ids[number].parse().ok()?;
        let own = &shared.crowd.tokens[number];
        let admin = &shared.crowd.admin_token;
        let slots = self.random.random_range(1..20);
        let completed = self.random.random();
        let result = format!("/results/{user}");
        let (act, token, path, body) = match self.random.random_range(0..200) {
            0..90 => (Act::Join { user }, own, "/participation", json!({"waitlist": self.random.random_ratio(1, 2)})),
            90..140 => (Act::Leave { user }, own, "/participation", json!({})),
            140..192 => (Act::Record { user, completed }, admin, &*result, json!({ "completed": completed })),
            192..198 => (Act::SetSlots(slots), admin, "", json!({ "slots": slots })),
            198 => return self.open_challenge(slot).await,
            _ => (Act::Cancel, admin, "", json!({})),
        };
        let told = self
            .command(Asked::Sport { challenge, act }, token, &format!("/v1/challenges/{challenge}{path}"), body)
            .await?;
        match act {
            Act::Cancel => self.open_challenge(slot).await?,
            Act::Record { completed: true, .. } if told.refusal.is_none() => {
                for path in [&format!("challenges/{challenge}"), "me/points", "me/notifications"] {
                    self.read(own, path, told.position).await;
                }
            }
            _ => {}
        }
        Some(())
    }
}
