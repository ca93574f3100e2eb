//! Challenges and leaderboards.

use askama::Template;
use serde::Deserialize;
use uuid::Uuid;

use super::manage::role_at;
use crate::failure::{Page, show};
use crate::views::{Challenge, List, Participant};
use crate::visit::{Id, Visit};

#[derive(Template)]
#[template(path = "challenges/challenges.html")]
struct ChallengesPage {
    v: Visit,
    tab: &'static str,
    challenges: List<Challenge>,
}

pub(super) async fn challenges(v: Visit) -> Page {
    let tab = v.choice("tab", &["upcoming", "running", "ended", "mine"]);
    let path = if tab == "mine" { "/v1/me/challenges".into() } else { format!("/v1/challenges?status={tab}") };
    show(ChallengesPage { challenges: v.api.get(v.passing(path, &["cursor"])).await?, tab, v })
}

#[derive(Deserialize)]
struct Participation {
    status: String,
    completed: bool,
    waiting_number: Option<i64>,
}

#[derive(Template)]
#[template(path = "challenges/challenge.html")]
struct ChallengePage {
    v: Visit,
    challenge: Challenge,
    mine: Option<Participation>,
    /// Only for one who is signed in.
    participants: Option<List<Participant>>,
    may_manage: bool,
}

pub(super) async fn challenge(v: Visit, Id(id): Id) -> Page {
    let (challenge, mine, participants) = futures_util::try_join!(
        v.api.get::<Challenge>(format!("/v1/challenges/{id}")),
        v.api.find(format!("/v1/challenges/{id}/participation")),
        v.api.find(v.passing(format!("/v1/challenges/{id}/participants"), &["cursor"])),
    )?;
    show(ChallengePage { may_manage: role_at(&v, challenge.place_id).await.is_ok(), challenge, mine, participants, v })
}

#[derive(Deserialize)]
struct Ranking {
    id: Uuid,
    name: Option<String>,
    rank: i64,
    score: i64,
}

#[derive(Deserialize)]
struct MyRank {
    rank: Option<i64>,
    score: i64,
}

#[derive(Template)]
#[template(path = "challenges/leaderboards.html")]
struct LeaderboardsPage {
    v: Visit,
    board: &'static str,
    period: &'static str,
    ranking: List<Ranking>,
    mine: Option<MyRank>,
}

pub(super) async fn leaderboards(v: Visit) -> Page {
    let board = v.choice("board", &["users", "places", "vouchers"]);
    let period = v.choice("period", &["all", "month", "week"]);
    let (ranking, mine) = futures_util::try_join!(
        v.api.get(v.passing(format!("/v1/leaderboards/{board}?period={period}"), &["cursor"])),
        v.api.find(format!("/v1/leaderboards/users/me?period={period}&around=0")),
    )?;
    show(LeaderboardsPage { v, board, period, ranking, mine: mine.filter(|_| board == "users") })
}
