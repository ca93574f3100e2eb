//! Suggesting places and corrections, asking to own a place, and an admin's decision on each.

use plaza_clock::Clock;
use plaza_domain::account::Account;
use plaza_domain::image::{self, Image, ImageCommand};
use plaza_domain::notice::Topic;
use plaza_domain::place::{Corrections, Place, PlaceChange, PlaceCommand, PlaceDetails};
use plaza_domain::proposal::{MAX_IMAGES, Proposal, ProposalCommand, ProposalKind, ProposalText, Submitted, Verdict};
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::time::Time;
use plaza_domain::{ImageId, Invalid, PlaceId, ProposalId, Refusal, UserId};
use plaza_eventsourcing::Decide;
use plaza_identity::Keys;
use uuid::Uuid;

use crate::account_deletion::Erasure;
use crate::districts::located;
use crate::{Abort, CommandResult, Context, Engine, UnitOfWork, UseCases, earlier_answer, notices, staff};

#[derive(Clone)]
pub struct Proposals {
    engine: Engine,
    keys: Keys,
    clock: Clock,
}

#[derive(Clone, Debug)]
pub struct NewProposal {
    pub kind: ProposalKind,
    pub place_id: Option<PlaceId>,
    pub change: PlaceChange,
    pub closed: bool,
    pub note: Option<String>,
    pub image_ids: Vec<ImageId>,
}

impl UseCases {
    pub fn proposals(&self) -> &Proposals {
        self.shared(|with| Proposals {
            engine: with.engine.clone(),
            keys: with.keys.clone(),
            clock: with.clock.clone(),
        })
    }
}

impl NewProposal {
    fn text(&self, work: &mut UnitOfWork<'_>) -> Result<ProposalText, Abort> {
        image::check_list(&self.image_ids, MAX_IMAGES)?;
        let present = match self.place_id {
            Some(id) => work.read::<Place>(id)?.open()?.clone(),
            None => PlaceDetails::default(),
        };
        let corrections = Corrections::between(&present, &self.change.clone().applied_to(present.clone())?);
        if corrections.is_empty() && !self.closed && self.note.is_none() {
            return Err(Invalid::new("place", "must change something, unless closed or note is given").into());
        }
        Ok(ProposalText { corrections, closed: self.closed, note: self.note.clone() })
    }
}

impl Proposals {
    pub async fn submit(&self, context: Context, user_id: UserId, new: NewProposal) -> CommandResult<ProposalId> {
        if let Some(earlier) = earlier_answer(&self.engine, context).await? {
            return Ok(earlier);
        }
        let NewProposal { kind, place_id, image_ids, .. } = new.clone();
        let id = ProposalId(Uuid::now_v7());
        let text = self.engine.run(context.metadata.into(), move |work| new.text(work)).await?.value;
        let text = self.keys.of(user_id).await?.encrypt(id, &text)?;
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Account>(user_id)?.require_voice()?;
            let mut images = Vec::new();
            for &image_id in &image_ids {
                images.push(work.read::<Image>(image_id)?.offered_to(user_id, image_id)?);
                work.execute::<Image>(image_id, ImageCommand::Submit(id))?;
            }
            let submitted = Submitted { user_id, kind, place_id, images, text: text.clone() };
            work.create::<Proposal>(id, ProposalCommand::Submit(submitted.into())).map(|()| id)
        };
        self.engine.run(context, unit).await
    }

    /// Takes back an open proposal, and deletes its pictures. For anyone but its author, there is no such proposal.
    pub async fn withdraw(&self, context: Context, user_id: UserId, id: ProposalId) -> CommandResult<()> {
        self.engine.run(context, move |work| withdraw(work, user_id, id)).await
    }

    /// Approves a proposal or turns it down, and tells its author. Returns the place that it is about.
    pub async fn judge(
        &self,
        context: Context,
        id: ProposalId,
        approved: bool,
        reason: Option<String>,
    ) -> CommandResult<Option<PlaceId>> {
        if let Some(earlier) = earlier_answer(&self.engine, context).await? {
            return Ok(earlier);
        }
        let open = move |work: &mut UnitOfWork<'_>| {
            let proposal = work.read::<Proposal>(id)?;
            let submitted = proposal.submitted()?.clone();
            proposal.decide(ProposalCommand::Judge(Verdict { approved, place_id: None, reason: None }))?;
            Ok(submitted)
        };
        let submitted = self.engine.run(context.metadata.into(), open).await?.value;
        let key = self.keys.of(submitted.user_id).await?;
        let text: ProposalText = key.decrypt(id, &submitted.text)?;
        let reason = reason.map(|reason| key.encrypt(id, &reason)).transpose()?;
        let place_id = submitted.place_id.or(approved.then(|| PlaceId(Uuid::now_v7())));
        let now = self.clock.now();
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.execute::<Proposal>(
                id,
                ProposalCommand::Judge(Verdict { approved, place_id, reason: reason.clone() }),
            )?;
            if let Some(place_id) = place_id.filter(|_| approved) {
                carry_out(work, &submitted, &text, place_id, now)?;
            }
            let for_ownership = submitted.kind.is_for_ownership();
            let topic = Topic::ProposalJudged { proposal_id: id, approved, for_ownership, place_id };
            notices::give(work, &[submitted.user_id], topic).map(|()| place_id)
        };
        self.engine.run(context, unit).await
    }
}

fn carry_out(
    work: &mut UnitOfWork<'_>,
    submitted: &Submitted,
    text: &ProposalText,
    place_id: PlaceId,
    now: Time,
) -> Result<(), Abort> {
    let user_id = submitted.user_id;
    match submitted.kind {
        ProposalKind::NewPlace | ProposalKind::Application => {
            let details = located(work, text.corrections.applied_to(&PlaceDetails::default())?)?;
            work.create::<Place>(place_id, PlaceCommand::Create { details, source_id: None })?;
        }
        ProposalKind::Correction if text.closed => drop(work.execute::<Place>(place_id, PlaceCommand::Close)?),
        ProposalKind::Correction => {
            let corrected = text.corrections.applied_to(work.read::<Place>(place_id)?.open()?)?;
            let details = located(work, corrected)?;
            work.execute::<Place>(place_id, PlaceCommand::Describe(details))?;
        }
        ProposalKind::Claim => _ = work.read::<Place>(place_id)?.open()?,
    }
    if submitted.kind.is_for_ownership() {
        work.read::<Account>(user_id)?.require_voice().map_err(|_| Refusal::NotFound("user"))?;
        staff::set(work, SetStaff { place_id, user_id, role: Some(StaffRole::Owner) }, now)?;
    }
    Ok(())
}

fn withdraw(work: &mut UnitOfWork<'_>, user_id: UserId, id: ProposalId) -> Result<(), Abort> {
    let own = Some(work.read::<Proposal>(id)?.submitted()?).filter(|submitted| submitted.user_id == user_id);
    let images = own.ok_or(Refusal::NotFound("proposal"))?.images.clone();
    if work.execute::<Proposal>(id, ProposalCommand::Withdraw)? {
        images.iter().try_for_each(|picture| work.execute::<Image>(picture.id, ImageCommand::Remove).map(drop))?;
    }
    Ok(())
}

/// Withdraws an open proposal of a deleted account.
pub fn erase_proposal(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    withdraw(work, erasure.user_id, erasure.id.into())
}
