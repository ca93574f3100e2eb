//! A correction and a claim, which wait for the admin.

use anyhow::Result;
use plaza_commands::proposals::NewProposal;
use plaza_domain::PlaceId;
use plaza_domain::place::PlaceChange;
use plaza_domain::proposal::ProposalKind;

use super::neighbours::Neighbours;
use super::{Keyed, once};
use crate::node::Node;

pub(super) async fn load(node: &Node, neighbours: &Neighbours, places: &Keyed<PlaceId>) -> Result<()> {
    let Neighbours { diner, runner } = *neighbours;
    let correction = NewProposal {
        kind: ProposalKind::Correction,
        place_id: Some(places.get("pool")?),
        change: PlaceChange { opening_hours: Some(Some("Mo-Su 06:00-22:00".to_owned())), ..PlaceChange::default() },
        closed: false,
        note: Some("The sign at the door now says 22:00. 门口的牌子改成十点关门了。".to_owned()),
        image_ids: Vec::new(),
    };
    let claim = NewProposal {
        kind: ProposalKind::Claim,
        place_id: Some(places.get("tea")?),
        change: PlaceChange::default(),
        closed: false,
        note: Some(
            "茶社是我家开的，营业执照挂在柜台后面。 My family runs it. The licence hangs behind the counter."
                .to_owned(),
        ),
        image_ids: Vec::new(),
    };
    let proposals = node.use_cases.proposals();
    proposals.submit(once(node, runner, "correction"), runner, correction).await?;
    proposals.submit(once(node, diner, "claim"), diner, claim).await?;
    Ok(())
}
