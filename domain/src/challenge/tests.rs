use proptest::prelude::*;

use super::ChallengeChange::*;
use super::*;
use crate::testing::{at, execute, id, seeded};

fn terms(starts: i64) -> ChallengeTerms {
    let title = "Run".to_owned();
    let starts_at = at(starts);
    let ends_at = at(starts + 600);
    ChallengeTerms {
        title,
        description: None,
        points: 5,
        starts_at,
        ends_at,
        signup_opens_at: None,
        signup_closes_at: None,
    }
}

fn run(challenge: &mut Challenge, action: ChallengeAction, is_open: bool, secs: i64) -> Vec<ChallengeChange> {
    let venue = is_open.then(|| Venue::from(&Default::default()));
    let events = execute(challenge, ChallengeCommand { action, venue, now: at(secs) }).unwrap_or_default();
    events.iter().map(|event| event.change).collect()
}

fn starting_at(secs: i64) -> Challenge {
    let mut challenge = Challenge::default();
    run(&mut challenge, ChallengeAction::Create { place_id: id(1), terms: terms(secs) }, true, 0);
    challenge
}

#[test]
fn a_reminder_comes_an_hour_before_or_halfway_and_again_only_for_a_new_start() {
    assert_eq!(starting_at(600).scheduled().unwrap().due_at(), Some(at(300)));
    let mut challenge = starting_at(10_000);

    assert_eq!(run(&mut challenge, ChallengeAction::Review, true, 6399), []);
    assert_eq!(run(&mut challenge, ChallengeAction::Review, true, 6400), [ChallengeStartingSoon]);
    run(&mut challenge, ChallengeAction::Change(ChallengeTerms { points: 9, ..terms(10_000) }), true, 6500);
    assert_eq!(run(&mut challenge, ChallengeAction::Review, true, 9999), []);
    run(&mut challenge, ChallengeAction::Change(terms(20_000)), true, 9999);
    assert_eq!(run(&mut challenge, ChallengeAction::Review, true, 16_400), [ChallengeStartingSoon]);
}

#[test]
fn no_one_is_reminded_of_what_has_started_or_is_at_a_closed_place() {
    assert_eq!(run(&mut starting_at(600), ChallengeAction::Review, true, 1200), [ChallengeStarted, ChallengeEnded]);
    assert_eq!(run(&mut starting_at(600), ChallengeAction::Review, false, 599), [ChallengeVenueChanged]);
}

proptest! {
    #![proptest_config(seeded())]

    /// If something stayed due after a review, the scheduler would review the same challenge for ever.
    #[test]
    fn a_review_leaves_nothing_due(steps in prop::collection::vec((0..12, 0..9000i64, any::<bool>(), 0..900i64), 0..30)) {
        let mut challenge = starting_at(4000);
        let mut now = 0;
        for (kind, starts, is_open, later) in steps {
            now += later;
            match kind {
                0 => run(&mut challenge, ChallengeAction::Cancel, is_open, now),
                1..6 => run(&mut challenge, ChallengeAction::Change(terms(starts)), is_open, now),
                _ => Vec::new(),
            };
            run(&mut challenge, ChallengeAction::Review, is_open, now);

            let scheduled = challenge.scheduled().unwrap();
            prop_assert!(scheduled.due_at().is_none_or(|due| due > at(now)));
            prop_assert_eq!((scheduled.status, scheduled.venue.is_some()), (scheduled.status_at(at(now)), is_open));
        }
    }
}
