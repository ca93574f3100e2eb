//! Macros that save the lines which are the same for every aggregate and every subscriber.

/// Tells the version at which this build writes each type of event. [`domain_event!`](crate::domain_event) implements
/// it.
pub trait Versions {
    /// Returns the version of the event type with this name.
    fn version_of(event_type: &str) -> &'static str;
}

/// Implements cqrs-es's `DomainEvent` for an enum that converts into the name of its variant.
///
/// `#[derive(strum::IntoStaticStr)]` gives that conversion. A variant is at version 1 unless it is listed, as in
/// `domain_event!(AccountEvent, Deposited = "2")`.
#[macro_export]
macro_rules! domain_event {
    ($event:ident $(, $variant:ident = $version:literal)*) => {
        impl $crate::Versions for $event {
            fn version_of(event_type: &str) -> &'static str {
                let listed: &[(&str, &'static str)] = &[$((stringify!($variant), $version)),*];
                listed.iter().find(|(name, _)| *name == event_type).map_or("1", |(_, version)| version)
            }
        }

        impl $crate::cqrs_es::DomainEvent for $event {
            fn event_type(&self) -> String {
                <&'static str>::from(self).to_owned()
            }

            fn event_version(&self) -> String {
                <Self as $crate::Versions>::version_of(self.into()).to_owned()
            }
        }
    };
}

/// Writes `Services` and `handle` inside an `impl Aggregate`, for an aggregate that has its rules in
/// [`Decide::decide`](crate::Decide::decide).
#[macro_export]
macro_rules! handled_by_deciding {
    () => {
        type Services = ();

        async fn handle(
            &mut self,
            command: Self::Command,
            _: &(),
            sink: &$crate::cqrs_es::event_sink::EventSink<Self>,
        ) -> ::std::result::Result<(), Self::Error> {
            $crate::write_decision(self, command, sink).await
        }
    };
}

/// Lists the types of aggregate whose events a projection or a reactor gets, as in `aggregates![Account, Card]`.
#[macro_export]
macro_rules! aggregates {
    ($($aggregate:ty),* $(,)?) => {
        &[$(const { $crate::AggregateType::of::<$aggregate>() }),*]
    };
}

/// Declares an enum for matching on the events of several aggregates at once.
///
/// `events_of!(Subscribed: Account, Card)` declares `Subscribed`. It has a variant for each aggregate, which holds the
/// aggregate's id and a reference to its event, and the variant `Other`. `Subscribed::of` takes an
/// [`AnyEvent`](crate::AnyEvent), and `Subscribed::AGGREGATES` is the list to subscribe to.
#[macro_export]
macro_rules! events_of {
    ($name:ident: $($aggregate:ident),+ $(,)?) => {
        #[allow(dead_code)]
        enum $name<'a> {
            $($aggregate(<$aggregate as $crate::Decide>::Id, &'a <$aggregate as $crate::cqrs_es::Aggregate>::Event),)+
            Other,
        }

        #[allow(dead_code)]
        impl<'a> $name<'a> {
            const AGGREGATES: &'static [$crate::AggregateType] = $crate::aggregates![$($aggregate),+];

            fn of(event: &'a $crate::AnyEvent) -> Self {
                $(if let Some((id, event)) = event.of::<$aggregate>() {
                    return Self::$aggregate(id, event);
                })+
                Self::Other
            }
        }
    };
}
