//! An event as a CloudEvents 1.0 message in structured JSON.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::log::{StoredEvent, StoredMetadata};
use crate::{Error, Result, Site};

#[derive(Serialize, Deserialize)]
struct CloudEvent<'a> {
    specversion: &'a str,
    id: Cow<'a, str>,
    source: &'a str,
    r#type: Cow<'a, str>,
    subject: Uuid,
    time: DateTime<Utc>,
    datacontenttype: &'a str,
    commitid: Uuid,
    commitend: bool,
    /// This is text, because a CloudEvents integer has only 32 bits.
    aggregatesequence: Cow<'a, str>,
    eventversion: Cow<'a, str>,
    actor: Cow<'a, str>,
    correlationid: Cow<'a, str>,
    causationid: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    traceparent: Option<Cow<'a, str>>,
    /// The application's other keys of metadata, as a JSON object in a string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    othermetadata: Option<String>,
    #[serde(borrow)]
    data: &'a RawValue,
}

pub(super) fn subject(event: &StoredEvent) -> String {
    format!("events.{}.{}", event.aggregate_type, event.event_type)
}

pub(super) fn encode(event: &StoredEvent, source: &str, application: &str) -> Result<Vec<u8>> {
    let unusable = |error| Error::Unusable(format!("the event at position {} is not JSON: {error}", event.position));
    let others = &event.metadata.others;
    let message = CloudEvent {
        specversion: "1.0",
        id: event.position.to_string().into(),
        source,
        r#type: format!("{application}.{}.{}", event.aggregate_type, event.event_type).into(),
        subject: event.aggregate_id,
        time: event.recorded_at,
        datacontenttype: "application/json",
        commitid: event.commit_id,
        commitend: event.ends_commit,
        aggregatesequence: event.sequence.to_string().into(),
        eventversion: event.event_version.as_str().into(),
        actor: event.metadata.actor.as_str().into(),
        correlationid: event.metadata.correlation_id.as_str().into(),
        causationid: event.metadata.causation_id.as_str().into(),
        traceparent: event.metadata.traceparent.as_deref().map(Cow::from),
        othermetadata: (!others.is_empty()).then(|| serde_json::to_string(others)).transpose().map_err(unusable)?,
        data: serde_json::from_str(&event.payload).map_err(unusable)?,
    };
    let mut body = Vec::with_capacity(event.payload.len() + 640);
    serde_json::to_writer(&mut body, &message).map_err(unusable)?;
    Ok(body)
}

/// Returns the CloudEvents `source` of a site's events.
pub(super) fn source(site: &Site) -> String {
    site.id.urn().to_string()
}

/// Returns the id of the site that a message is from.
pub(super) fn site_of(body: &[u8]) -> Option<Uuid> {
    serde_json::from_slice::<CloudEvent>(body).ok()?.source.parse().ok()
}

pub(super) fn decode(body: &[u8]) -> Result<StoredEvent> {
    let read = || {
        let message: CloudEvent = serde_json::from_slice(body).ok()?;
        let (aggregate_type, event_type) = message.r#type.split_once('.')?.1.rsplit_once('.')?;
        Some(StoredEvent {
            position: message.id.parse().ok()?,
            commit_id: message.commitid,
            ends_commit: message.commitend,
            recorded_at: message.time,
            aggregate_type: aggregate_type.to_owned(),
            aggregate_id: message.subject,
            sequence: message.aggregatesequence.parse().ok()?,
            event_type: event_type.to_owned(),
            event_version: message.eventversion.into_owned(),
            payload: message.data.get().to_owned(),
            metadata: StoredMetadata {
                actor: message.actor.into_owned(),
                correlation_id: message.correlationid.into_owned(),
                causation_id: message.causationid.into_owned(),
                traceparent: message.traceparent.map(Cow::into_owned),
                others: message
                    .othermetadata
                    .map(|json| serde_json::from_str(&json))
                    .transpose()
                    .ok()?
                    .unwrap_or_default(),
            },
        })
    };
    read().ok_or_else(|| Error::nats("the stream holds a message that is not an event of this application"))
}
