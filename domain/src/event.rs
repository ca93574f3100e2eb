//! Any event or state of any aggregate, for readers of the whole log.

use cqrs_es::Aggregate;
use uuid::Uuid;

use crate::account::Account;
use crate::api_key::ApiKey;
use crate::blocklist::Blocklist;
use crate::challenge::Challenge;
use crate::chat::Chat;
use crate::clicks::Clicks;
use crate::closure::Closure;
use crate::favorite::Favorite;
use crate::follow::Follow;
use crate::image::Image;
use crate::inbox::Inbox;
use crate::knowledge::Knowledge;
use crate::like::Like;
use crate::link::Link;
use crate::order::Order;
use crate::participation::Participation;
use crate::place::Place;
use crate::post::Post;
use crate::preferences::Preferences;
use crate::report::Report;
use crate::reviews::Reviews;
use crate::staff::Staff;
use crate::stock::Stock;
use crate::voucher::Voucher;
use crate::{Claim, Decide, DecodeError, Invalid, Versions, decode};

/// Something to do with each type of aggregate.
pub trait EachAggregate {
    type Output;

    fn of<A: Decide<Event: schemars::JsonSchema + Versions>>() -> Self::Output;
}

macro_rules! aggregates {
    ($($aggregate:ident),+) => {
        pub fn each_aggregate<Each: EachAggregate>() -> Vec<Each::Output> {
            vec![$(Each::of::<$aggregate>()),+]
        }

        /// An event, with the id of the aggregate that it happened to.
        #[derive(Clone, Debug, PartialEq)]
        pub enum AnyEvent {
            $($aggregate(<$aggregate as Decide>::Id, <$aggregate as Aggregate>::Event),)+
        }

        /// An aggregate's state, as JSON in a form that may change between releases.
        #[derive(Clone, Debug, serde::Serialize)]
        #[serde(untagged)]
        pub enum AnyState {
            $($aggregate(Box<$aggregate>),)+
        }

        impl AnyState {
            /// The state before any event, of the type that is named in any letter case.
            pub fn empty(field: &str, typed: &str) -> Result<Self, Invalid> {
                $(if typed.trim().eq_ignore_ascii_case($aggregate::TYPE) {
                    return Ok(Self::$aggregate(Box::default()));
                })+
                Err(Invalid::new(field, format!("must be one of {}", [$($aggregate::TYPE),+].join(", "))))
            }

            pub fn aggregate_type(&self) -> &'static str {
                match self {
                    $(Self::$aggregate(_) => $aggregate::TYPE,)+
                }
            }

            pub fn apply(&mut self, event_type: &str, version: &str, payload: &str) -> Result<(), DecodeError> {
                match self {
                    $(Self::$aggregate(state) => state.apply(decode::<$aggregate>(event_type, version, payload)?),)+
                }
                Ok(())
            }
        }

        impl AnyEvent {
            pub fn event_type(&self) -> &'static str {
                match self {
                    $(Self::$aggregate(_, event) => event.into(),)+
                }
            }

            pub fn aggregate_id(&self) -> Uuid {
                match self {
                    $(Self::$aggregate(id, _) => (*id).into(),)+
                }
            }

            /// The unique names that it takes for its aggregate.
            pub fn claims(&self) -> Vec<Claim> {
                match self {
                    $(Self::$aggregate(_, event) => $aggregate::claims(event),)+
                }
            }

            /// Reads a stored event, upcast to today's version.
            pub fn decode(
                aggregate_type: &str,
                aggregate_id: Uuid,
                event_type: &str,
                version: &str,
                payload: &str,
            ) -> Result<Self, DecodeError> {
                $(if aggregate_type == $aggregate::TYPE {
                    return Ok(Self::$aggregate(aggregate_id.into(), decode::<$aggregate>(event_type, version, payload)?));
                })+
                Err(DecodeError {
                    aggregate_type: aggregate_type.to_owned(),
                    event_type: event_type.to_owned(),
                    version: version.to_owned(),
                    reason: "this build has no such aggregate".to_owned(),
                })
            }
        }
    };
}

aggregates!(
    Account,
    ApiKey,
    Blocklist,
    Challenge,
    Chat,
    Clicks,
    Closure,
    Favorite,
    Follow,
    Image,
    Inbox,
    Knowledge,
    Like,
    Link,
    Order,
    Participation,
    Place,
    Post,
    Preferences,
    Report,
    Reviews,
    Staff,
    Stock,
    Voucher
);
