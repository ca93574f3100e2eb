//! The reactor that answers messages, for what must know of it. The assistant runs it.

use plaza_infra::reactor::{Spec, Start};

/// A restore does not pause it, as a turn that is run again leaves nothing but its answer.
pub const GUIDE: Spec = Spec {
    name: "guide",
    follows: &["chat"],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: Some(
        "SELECT min(position) FROM events
         WHERE aggregate_type = 'chat' AND event_type IN ('ChatMessageSent', 'ChatAnswered', 'ChatTurnStopped')
           AND aggregate_id NOT IN (SELECT aggregate_id FROM events WHERE aggregate_type = 'chat' AND event_type = 'ChatDeleted')
         GROUP BY payload->>'turn_id' HAVING count(*) = 1",
    ),
};
