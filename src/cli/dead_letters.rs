//! `plaza dead-letters`: the library's commands, except that a discarded refund stays on its order as money owed.

use anyhow::{Result, ensure};
use plaza_commands::{refunds, started_by};
use plaza_domain::{Actor, OrderId, RefundId};
use plaza_eventsourcing::cli::{DeadLetters, Output};
use plaza_eventsourcing::{Application, reactor};
use serde_json::json;
use uuid::Uuid;

use super::writer::Writer;
use crate::settings::Settings;

pub(super) async fn run(command: DeadLetters, settings: &Settings, output: Output) -> Result<()> {
    let application = super::on_log(settings).await?;
    let letters = reactor::DeadLetters(application.pool().clone());
    if let DeadLetters::Discard { id } = command
        && let Some((order, refund)) = refund_of(&application, &letters, id).await?
    {
        let Writer { engine, accounts } = Writer::open(settings).await?;
        refunds::discard(&engine, &accounts.clock, started_by(Actor::Operator), order, refund).await?;
        ensure!(letters.discard(id).await?, "the dead letter {id} has just been retried");
        let text = format_args!(
            "Discarded it. The order {order} shows its money as owed, until staff retry the refund on its page or record \
             there that they have returned it."
        );
        return output.print(&json!({ "discarded": 1 }), text);
    }
    command.run(&application, output).await
}

/// Returns the refund that a dead letter failed to make, or `None` if the dead letter is not about a refund.
async fn refund_of(
    application: &Application,
    letters: &reactor::DeadLetters,
    id: Uuid,
) -> Result<Option<(OrderId, RefundId)>> {
    let Some(letter) = letters.get(id).await?.filter(|letter| letter.reactor == refunds::REACTOR) else {
        return Ok(None);
    };
    let Some(stored) = application.log().events_at(&[letter.position]).await?.pop() else { return Ok(None) };
    let aggregates = application.aggregates();
    let event = aggregates.decode(
        &stored.aggregate_type,
        stored.aggregate_id,
        &stored.event_type,
        &stored.event_version,
        &stored.payload,
    );
    Ok(event.ok().as_ref().and_then(plaza_reactors::refunds::requested))
}
