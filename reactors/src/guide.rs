//! The spec of the reactor that answers chat messages, for the code that needs to know about that reactor. The
//! assistant runs the reactor itself.

use plaza_domain::chat::Chat;
use plaza_eventsourcing::aggregates;
use plaza_eventsourcing::reactor::{Spec, Start};

/// A restore does not pause this reactor, because running a turn again has no effect except its answer.
pub const SPEC: Spec = Spec {
    name: "guide",
    aggregates: aggregates![Chat],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: Some(
        "SELECT min(position) FROM events_of_type('chat')
         WHERE event_type IN ('ChatMessageSent', 'ChatAnswered', 'ChatTurnStopped')
           AND aggregate_id NOT IN (SELECT aggregate_id FROM events_of_type('chat') WHERE event_type = 'ChatDeleted')
         GROUP BY payload->>'turn_id' HAVING count(*) = 1",
    ),
};
