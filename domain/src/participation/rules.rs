//! The rules of slots, the waiting list and points.

use std::collections::BTreeMap;

use super::ParticipationChange::{self, *};
use super::{Conditions, ParticipantStatus, Participation, ParticipationError, SignUps};
use crate::challenge::SignUp;
use crate::{Invalid, UserId};

const MAX_SLOTS: u32 = 1_000_000_000;
/// The most people on a waiting list, and the most with points. One commit must be able to list all of either group.
const MAX_NAMED: usize = 100_000;
const USERS_PER_EVENT: usize = 2000;

type Decision = Result<Vec<ParticipationChange>, ParticipationError>;

impl Participation {
    /// Returns the status that a user has once [`super::ParticipationAction::Join`] has succeeded for them.
    pub fn status_on_joining(&self, user_id: UserId) -> ParticipantStatus {
        let is_new = !self.tickets.contains_key(&user_id);
        let has_slot = (is_new && self.free() > self.queue.len()) || self.joined.contains_key(&user_id);
        if has_slot { ParticipantStatus::Joined } else { ParticipantStatus::Waiting }
    }

    fn free(&self) -> usize {
        (self.slots.unwrap_or(0) as usize).saturating_sub(self.joined.len())
    }

    /// Gives free slots to the first people on the waiting list, unless sign-up is closed.
    fn serve(&self, free: usize, conditions: Conditions) -> Vec<ParticipationChange> {
        let served = if conditions.sign_up == SignUp::Closed { 0 } else { free };
        let first: Vec<UserId> = self.queue.values().take(served).copied().collect();
        first.chunks(USERS_PER_EVENT).map(|chunk| ParticipantsMovedUp { user_ids: chunk.to_vec() }).collect()
    }

    pub(super) fn set_slots(&self, asked: Option<u32>, conditions: Conditions) -> Decision {
        let slots = asked.or(self.slots).unwrap_or(0);
        let taken = self.joined.len();
        if slots > MAX_SLOTS {
            return Err(Invalid::new("slots", format!("must be from 0 to {MAX_SLOTS}")).into());
        }
        let free = (slots as usize).checked_sub(taken).ok_or(ParticipationError::SlotsBelowTaken(taken))?;
        let set = (self.slots != Some(slots)).then_some(SlotsSet { slots });
        Ok(set.into_iter().chain(self.serve(free, conditions)).collect())
    }

    pub(super) fn join(&self, user_id: UserId, waitlist: bool, conditions: Conditions) -> Decision {
        if self.joined.contains_key(&user_id) || self.tickets.contains_key(&user_id) {
            return Ok(Vec::new());
        }
        let own = match conditions.sign_up {
            SignUp::NotYetOpen => return Err(ParticipationError::SignupNotOpen),
            SignUp::Closed => return Err(ParticipationError::SignupClosed),
            SignUp::Open if self.free() > self.queue.len() => ParticipantJoined { user_id },
            SignUp::Open if !waitlist => return Err(ParticipationError::Full),
            SignUp::Open if self.queue.len() >= MAX_NAMED => return Err(ParticipationError::WaitlistFull(MAX_NAMED)),
            SignUp::Open => ParticipantWaitlisted { user_id },
        };
        // A slot can be free while people wait, but only if it was freed while the place was closed, or by a node whose
        // clock is ahead.
        let mut changes = self.serve(self.free(), conditions);
        changes.push(own);
        Ok(changes)
    }

    pub(super) fn leave(&self, user_id: UserId, conditions: Conditions) -> Decision {
        if self.awards.contains_key(&user_id) {
            return Err(ParticipationError::AlreadyCompleted);
        }
        let joined_on = self.joined.get(&user_id).copied();
        let is_there = joined_on.is_some() || self.tickets.contains_key(&user_id);
        let left = is_there.then_some(ParticipantLeft { user_id, joined_on });
        Ok(left.into_iter().chain(self.serve(joined_on.map_or(0, |_| self.free() + 1), conditions)).collect())
    }

    pub(super) fn record(&self, user_id: UserId, completed: bool, conditions: Conditions) -> Decision {
        match (self.awards.get(&user_id), completed) {
            (Some(_), true) => Ok(Vec::new()),
            (Some(&(awarded_on, points)), false) => {
                Ok(vec![PointsTakenBack { user_ids: vec![user_id], points, awarded_on }])
            }
            (None, _) if !conditions.has_started => Err(ParticipationError::NotStarted),
            (None, _) if !self.joined.contains_key(&user_id) => Err(ParticipationError::NotJoined),
            (None, false) => Ok(Vec::new()),
            (None, true) if self.awards.len() >= MAX_NAMED => Err(ParticipationError::TooManyResults(MAX_NAMED)),
            (None, true) => Ok(vec![PointsAwarded { user_id, points: conditions.points }]),
        }
    }

    pub(super) fn void(&self) -> Vec<ParticipationChange> {
        if self.is_void {
            return Vec::new();
        }
        let mut winners = BTreeMap::<_, Vec<UserId>>::new();
        let mut days = BTreeMap::<_, u32>::new();
        self.awards.iter().for_each(|(user_id, award)| winners.entry(*award).or_default().push(*user_id));
        self.joined.values().for_each(|day| *days.entry(*day).or_default() += 1);
        let taken_back = winners.iter().flat_map(|(&(awarded_on, points), users)| {
            users.chunks(USERS_PER_EVENT).map(move |chunk| PointsTakenBack {
                user_ids: chunk.to_vec(),
                points,
                awarded_on,
            })
        });
        let sign_ups = days.into_iter().map(|(day, count)| SignUps { day, count }).collect();
        taken_back.chain([SignUpsVoided { sign_ups }]).collect()
    }
}
