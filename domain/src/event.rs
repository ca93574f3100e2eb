//! Any event of any aggregate, for readers of the whole log.

use cqrs_es::Aggregate;
use uuid::Uuid;

use crate::account::Account;
use crate::order::Order;
use crate::place::Place;
use crate::stock::Stock;
use crate::voucher::Voucher;
use crate::{Decide, DecodeError, decode};

macro_rules! aggregates {
    ($($aggregate:ident),+) => {
        /// An event, with the id of the aggregate that it happened to.
        #[derive(Clone, Debug, PartialEq)]
        pub enum AnyEvent {
            $($aggregate(<$aggregate as Decide>::Id, <$aggregate as Aggregate>::Event),)+
        }

        impl AnyEvent {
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

aggregates!(Account, Order, Place, Stock, Voucher);
