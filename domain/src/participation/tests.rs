use std::collections::BTreeMap;

use cqrs_es::test::TestFramework;
use proptest::prelude::*;

use super::ParticipationAction::*;
use super::ParticipationChange::*;
use super::*;
use crate::testing::{execute, id, moment, seeded};

fn open() -> Conditions {
    Conditions { place_id: id(1), sign_up: SignUp::Open, has_started: true, points: 10, now: moment(0) }
}

fn events(changes: impl IntoIterator<Item = ParticipationChange>) -> Vec<ParticipationEvent> {
    let Moment { at, day } = moment(0);
    changes.into_iter().map(|change| ParticipationEvent { change, place_id: id(1), at, day }).collect()
}

fn one_slot_and_one_waiting() -> Vec<ParticipationEvent> {
    events([SlotsSet { slots: 1 }, ParticipantJoined { user_id: id(1) }, ParticipantWaitlisted { user_id: id(2) }])
}

#[test]
fn leaving_gives_the_slot_to_the_first_who_waits_unless_sign_up_has_closed() {
    let left = ParticipantLeft { user_id: id(1), joined_on: Some(moment(0).day) };
    TestFramework::<Participation>::with(())
        .given(one_slot_and_one_waiting())
        .when((Leave(id(1)), open()))
        .then_expect_events(events([left.clone(), ParticipantsMovedUp { user_ids: vec![id(2)] }]));
    TestFramework::<Participation>::with(())
        .given(one_slot_and_one_waiting())
        .when((Leave(id(1)), Conditions { sign_up: SignUp::Closed, ..open() }))
        .then_expect_events(events([left]));
}

#[test]
fn the_longest_waiting_list_and_the_most_awards_each_fit_one_unit() {
    let mut participation = Participation::default();
    let users = || (0..100_000).map(id::<UserId>);
    let mut run = |action| execute(&mut participation, (action, open()));
    let fits = |events: Vec<ParticipationEvent>| {
        let sizes = events.iter().map(|event| serde_json::to_string(event).unwrap().len());
        (3_900_000..4 << 20).contains(&sizes.clone().sum::<usize>()) && sizes.max() < Some(256 << 10)
    };

    users().for_each(|user_id| drop(run(Join { user_id, waitlist: true }).unwrap()));
    let user_id = id(100_000);
    let limit = 100_000;
    assert_eq!(run(Join { user_id, waitlist: true }), Err(ParticipationError::WaitlistFull(limit)));
    assert!(fits(run(SetSlots(Some(200_000))).unwrap()));
    users().for_each(|user_id| drop(run(Record { user_id, completed: true }).unwrap()));
    run(Join { user_id, waitlist: false }).unwrap();
    assert_eq!(run(Record { user_id, completed: true }), Err(ParticipationError::TooManyResults(limit)));
    assert!(fits(run(Void).unwrap()));
}

fn step() -> impl Strategy<Value = (ParticipationAction, Conditions)> {
    let user = || (0..8u128).prop_map(id::<UserId>);
    let action = prop_oneof![
        60 => (user(), any::<bool>()).prop_map(|(user_id, waitlist)| Join { user_id, waitlist }),
        30 => user().prop_map(Leave),
        30 => (user(), any::<bool>()).prop_map(|(user_id, completed)| Record { user_id, completed }),
        12 => prop::option::of(0..6u32).prop_map(SetSlots),
        1 => Just(Void),
    ];
    let sign_up = prop_oneof![8 => Just(SignUp::Open), 1 => Just(SignUp::Closed), 1 => Just(SignUp::NotYetOpen)];
    (action, sign_up, prop::bool::weighted(0.9), 0..4u32, 0..3i64).prop_map(
        |(action, sign_up, has_started, points, day)| {
            (action, Conditions { sign_up, has_started, points, now: moment(day * 86_400), ..open() })
        },
    )
}

/// A reference model: the same rules, implemented as simply as possible.
#[derive(Debug, Default, PartialEq)]
struct Model {
    slots: usize,
    joined: Vec<UserId>,
    waiting: Vec<UserId>,
    points: BTreeMap<UserId, (Day, u32)>,
    is_void: bool,
}

impl Model {
    fn accepts(&mut self, action: ParticipationAction, conditions: Conditions) -> bool {
        match action {
            Void => (self.points, self.is_void) = (BTreeMap::new(), true),
            _ if self.is_void => return false,
            SetSlots(Some(slots)) if (slots as usize) < self.joined.len() => return false,
            SetSlots(slots) => self.slots = slots.map_or(self.slots, |slots| slots as usize),
            Join { user_id, .. } if self.joined.contains(&user_id) || self.waiting.contains(&user_id) => return true,
            Join { .. } if conditions.sign_up != SignUp::Open => return false,
            Join { waitlist: false, .. } if self.joined.len() + self.waiting.len() >= self.slots => return false,
            Join { user_id, .. } => self.waiting.push(user_id),
            Leave(user_id) if self.points.contains_key(&user_id) => return false,
            Leave(user_id) if self.joined.contains(&user_id) => self.joined.retain(|other| *other != user_id),
            Leave(user_id) => {
                self.waiting.retain(|other| *other != user_id);
                return true;
            }
            Record { user_id, completed } => {
                let may =
                    self.points.contains_key(&user_id) || conditions.has_started && self.joined.contains(&user_id);
                match may && completed {
                    true => _ = self.points.entry(user_id).or_insert((conditions.now.day, conditions.points)),
                    false => _ = self.points.remove(&user_id),
                }
                return may;
            }
        }
        while conditions.sign_up != SignUp::Closed
            && !self.is_void
            && self.joined.len() < self.slots
            && !self.waiting.is_empty()
        {
            self.joined.push(self.waiting.remove(0));
        }
        true
    }

    /// Updates the model from an event, as a consumer of the events would.
    fn hear(&mut self, event: ParticipationEvent) {
        match event.change {
            SlotsSet { slots } => self.slots = slots as usize,
            ParticipantJoined { user_id } => self.joined.push(user_id),
            ParticipantWaitlisted { user_id } => self.waiting.push(user_id),
            ParticipantsMovedUp { user_ids } => {
                assert_eq!(Vec::from_iter(self.waiting.drain(..user_ids.len())), user_ids);
                self.joined.extend(user_ids);
            }
            ParticipantLeft { user_id, joined_on } => {
                if joined_on.is_some() { &mut self.joined } else { &mut self.waiting }
                    .retain(|other| *other != user_id);
            }
            PointsAwarded { user_id, points } => assert_eq!(self.points.insert(user_id, (event.day, points)), None),
            PointsTakenBack { user_ids, points, awarded_on } => {
                user_ids.iter().for_each(|user_id| assert_eq!(self.points.remove(user_id), Some((awarded_on, points))));
            }
            SignUpsVoided { sign_ups } => {
                assert_eq!(sign_ups.iter().map(|it| it.count as usize).sum::<usize>(), self.joined.len());
                self.is_void = true;
            }
        }
        assert!(self.joined.len() <= self.slots);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn slots_go_in_order_and_points_are_held_once(steps in prop::collection::vec(step(), 0..150)) {
        let mut participation = Participation::default();
        let mut expected = Model::default();
        let mut heard = Model::default();
        for (action, conditions) in steps {
            let told = if let Join { user_id, .. } = action { Some((user_id, participation.status_on_joining(user_id))) } else { None };

            let decided = execute(&mut participation, (action, conditions));

            prop_assert_eq!(decided.is_ok(), expected.accepts(action, conditions));
            if let Some((user_id, status)) = told.filter(|_| decided.is_ok()) {
                prop_assert_eq!(status == ParticipantStatus::Joined, expected.joined.contains(&user_id));
            }
            decided.into_iter().flatten().for_each(|event| heard.hear(event));
            prop_assert_eq!(&heard, &expected);
            // Every step goes through a snapshot, which must lose nothing.
            participation = serde_json::from_str(&serde_json::to_string(&participation).unwrap()).unwrap();
        }
    }
}
