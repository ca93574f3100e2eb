//! Challenges and leaderboards.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::leaderboards::{MyRank, Ranking};
use plaza_api::queries::participation::{Participant, Participation};

use super::desk::role_at;
use crate::failure::{Page, show};
use crate::views::{Challenge, WithPlace};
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
    show(ChallengesPage { v, tab, challenges: Challenge::each(&api, challenges).await })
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
    let challenge = Challenge::read(&api, api.get_challenge(id)).await?;
    let (mine, participants) =
        futures_util::try_join!(api.get_participation(id).optional(), v.paged(api.list_participants(id)).optional())?;
    let may_manage = role_at(&v, &api, challenge.place_id).await.is_ok();
    show(ChallengePage { v, challenge, mine, participants, may_manage })
}

#[derive(Template)]
#[template(path = "challenges/leaderboards.html")]
struct LeaderboardsPage {
    v: Visit,
    board: &'static str,
    period: &'static str,
    ranking: List<WithPlace<Ranking>>,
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
    let top = v.paged(top.with("period", period)).await?;
    let top = List { items: top.items, next: top.next };
    let ranking = if board == "places" { WithPlace::each(&api, top).await } else { top.map(WithPlace::alone) };
    show(LeaderboardsPage { ranking, v, board, period, mine })
}
