//! The reactor that answers messages, for what must know of it. The assistant runs it.

use plaza_domain::chat::Chat;
use plaza_eventsourcing::aggregates;
use plaza_eventsourcing::reactor::{Spec, Start};

/// A restore does not pause it, as a turn that is run again leaves nothing but its answer.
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
