use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Answer, Client, TestApp, each, with};

impl TestApp {
    /// Returns the time `secs` seconds from now by the site's clock, in RFC 3339 format.
    pub fn in_secs(&self, secs: i64) -> String {
        (self.clock.now() + TimeDelta::seconds(secs)).to_rfc3339()
    }

    /// Creates a challenge and returns its id. By default, the challenge has 2 slots, awards 10 points, has just
    /// started and lasts a day.
    pub async fn challenge(&self, fields: Value) -> String {
        let place = if fields["place_id"].is_null() { self.place().await } else { String::new() };
        let challenge = json!({
            "place_id": place, "title": "River run", "slots": 2, "points": 10,
            "starts_at": self.in_secs(-1), "ends_at": self.in_secs(86_400),
        });
        self.admin.post("/v1/challenges", with(challenge, fields)).await.id()
    }

    /// Gives a user points by making them complete a new challenge. Returns the challenge's id.
    pub async fn award(&self, user: &Client, points: u32) -> String {
        let challenge = self.challenge(json!({ "points": points })).await;
        user.join(&challenge).await.expect(200);
        self.admin.record(&challenge, user, true).await.expect(200);
        challenge
    }
}

impl Client {
    pub async fn join(&self, challenge: &str) -> Answer {
        self.put(&format!("/v1/challenges/{challenge}/participation")).await
    }

    /// Joins a challenge or its waiting list. Returns the status, which is `joined` or `waiting`.
    pub async fn join_or_wait(&self, challenge: &str) -> Value {
        let path = format!("/v1/challenges/{challenge}/participation");
        self.send("PUT", &path, json!({"waitlist": true}).to_string()).await.expect(200)["status"].take()
    }

    pub async fn leave(&self, challenge: &str) -> Answer {
        self.delete(&format!("/v1/challenges/{challenge}/participation")).await
    }

    pub async fn record(&self, challenge: &str, user: &Client, completed: bool) -> Answer {
        let path = format!("/v1/challenges/{challenge}/results/{}", user.id);
        self.send("PUT", &path, json!({ "completed": completed }).to_string()).await
    }

    /// Returns the user ids of the participants with this status.
    pub async fn participants(&self, challenge: &str, status: &str) -> Value {
        each(&self.list(&format!("/v1/challenges/{challenge}/participants?status={status}"), 30).await, "user_id")
    }
}
