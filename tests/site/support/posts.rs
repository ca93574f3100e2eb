use serde_json::{Value, json};

use super::{Answer, Client, TestApp, each};

impl TestApp {
    pub async fn people<const N: usize>(&self, names: [&str; N]) -> [Client; N] {
        let users = self.users(N).await;
        for (user, name) in users.iter().zip(names) {
            user.patch("/v1/me", json!({ "name": name })).await.expect(200);
        }
        users.try_into().ok().unwrap()
    }

    /// Returns a place's rating and review count, as a JSON array.
    pub async fn rating(&self, place: &str) -> Value {
        let place = self.anyone.read(&format!("/v1/places/{place}")).await;
        json!([place["rating"], place["review_count"]])
    }
}

impl Client {
    pub async fn say(&self, body: &str) -> String {
        self.post("/v1/posts", json!({ "body": body })).await.id()
    }

    pub async fn review(&self, place: &str, rating: u8) -> String {
        self.post("/v1/posts", json!({"body": "A review", "place_id": place, "rating": rating})).await.id()
    }

    pub async fn get_post(&self, post: &str) -> Answer {
        self.get(&format!("/v1/posts/{post}")).await
    }

    pub async fn delete_post(&self, post: &str) -> Answer {
        self.delete(&format!("/v1/posts/{post}")).await
    }

    pub async fn like(&self, post: &str) -> Answer {
        self.put(&format!("/v1/posts/{post}/like")).await
    }

    pub async fn follow(&self, other: &Client) -> Answer {
        self.put(&format!("/v1/users/{}/follow", other.id)).await
    }

    pub async fn block(&self, other: &Client) -> Answer {
        self.put(&format!("/v1/users/{}/block", other.id)).await
    }

    /// Returns the given field of every item in a list. The list is read two items at a time, which also tests
    /// pagination.
    pub async fn all(&self, path: &str, field: &str) -> Value {
        each(&self.list(path, 2).await, field)
    }

    /// Searches for posts, and returns the names of the hits.
    pub async fn found_posts(&self, text: &str) -> Value {
        self.all(&format!("/v1/search?type=post&q={text}"), "name").await
    }
}
