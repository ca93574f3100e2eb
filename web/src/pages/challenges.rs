//! Challenges and leaderboards.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::challenges::Challenge;
use plaza_api::queries::leaderboards::{Leaderboard, MyRank};
use plaza_api::queries::participation::{Participant, Participation};

use super::desk::role_at;
use crate::failure::{Page, show};
use crate::visit::{Api, Id, Visit};

#[derive(Template)]
#[template(path = "challenges/challenges.html")]
struct ChallengesPage {
    v: Visit,
    tab: &'static str,
    challenges: List<Challenge>,
}

pub(super) async fn challenges(v: Visit, Api(api): Api) -> Page {
    let tab = v.choice("tab", &["upcoming", "running", "ended", "mine"]);
    let challenges = match tab {
        "mine" => v.paged(api.list_my_challenges()).await?.map(|mine| mine.challenge),
        status => v.paged(api.list_challenges().with("status", status)).await?,
    };
    show(ChallengesPage { v, tab, challenges })
}

#[derive(Template)]
#[template(path = "challenges/challenge.html")]
struct ChallengePage {
    v: Visit,
    challenge: Challenge,
    mine: Option<Participation>,
    /// `None` for a visitor who is not signed in.
    participants: Option<List<Participant>>,
    may_manage: bool,
}

pub(super) async fn challenge(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let (challenge, mine, participants) = futures_util::try_join!(
        api.get_challenge(id).into_future(),
        api.get_participation(id).optional(),
        v.paged(api.list_participants(id)).optional(),
    )?;
    let may_manage = role_at(&v, &api, challenge.place_id).await.is_ok();
    show(ChallengePage { v, challenge, mine, participants, may_manage })
}

#[derive(Template)]
#[template(path = "challenges/leaderboards.html")]
struct LeaderboardsPage {
    v: Visit,
    board: &'static str,
    period: &'static str,
    ranking: Leaderboard,
    mine: Option<MyRank>,
}

pub(super) async fn leaderboards(v: Visit, Api(api): Api) -> Page {
    let board = v.choice("board", &["users", "places", "vouchers"]);
    let period = v.choice("period", &["all", "month", "week"]);
    let (top, mine) = match board {
        "users" => (api.top_users(), api.my_rank().with("period", period).with("around", 0).optional().await?),
        "places" => (api.top_places(), None),
        _ => (api.top_vouchers(), None),
    };
    show(LeaderboardsPage { ranking: v.paged(top.with("period", period)).await?, v, board, period, mine })
}
